// The C exports of the direct lane.
#include "client/api.hpp"

#include <fmt/core.h>

#include "client/bell.hpp"
#include "client/direct/publisher.hpp"
#include "client/direct/subscriber.hpp"
#include "model/names.hpp"

struct tuowei2_direct_publisher {
  const tuowei2::client::ProcessMark process;
  tuowei2::client::direct::Publisher publisher;
};

struct tuowei2_direct_subscriber {
  const tuowei2::client::ProcessMark process;
  const std::shared_ptr<tuowei2::client::direct::Subscriber> subscriber;
};

namespace tuowei2::client::direct {
namespace {

std::shared_ptr<Context> context_of_open(tuowei2_client* client) {
  const std::lock_guard lock{usable(client).mutex};
  if (client->closing) throw Error{TUOWEI2_CLOSED, "the client is closed"};
  return client->context;
}

void check_inline_version(std::uint32_t version) {
  if (version == layout::kLayoutVersion) return;
  throw Error{
      TUOWEI2_VERSION_MISMATCH,
      fmt::format("this program was compiled with layout version {}, and libtuowei2 has {}: rebuild it",
                  version, layout::kLayoutVersion)};
}

/// One call's sends, which share a timeout that starts at the first wait.
class Sending {
 public:
  Sending(tuowei2_direct_publisher* handle, std::int64_t timeout_ns)
      : publisher_{usable(handle).publisher}, writer_{publisher_.writer()}, timeout_ns_{timeout_ns} {}

  tuowei2_code claim(std::size_t size) {
    writer_.claimed_bytes = 0;
    if (!writer_.has_room(size) && !publisher_.try_make_room(size) && !wait_for_room(size)) {
      last_error() = publisher_.why_full();
      return timeout_ns_ < 0 ? TUOWEI2_FULL : TUOWEI2_NOT_SENT;
    }
    writer_.claimed_bytes = size + 1;
    return TUOWEI2_OK;
  }

  void commit(std::size_t size) {
    if (!writer_.has_claimed(size)) {
      throw Error{TUOWEI2_INVALID, writer_.claimed_bytes == 0
                                       ? "there is nothing to commit: claim first"
                                       : fmt::format("cannot commit {} of a claim of {}",
                                                     counted(size, "byte"), writer_.claimed_bytes - 1)};
    }
    if (writer_.commit(size)) publisher_.notify();
  }

  tuowei2_code send(const void* payload, std::size_t size) {
    if (payload == nullptr && size != 0) throw_null("the payload");
    const tuowei2_code code = claim(size);
    if (code != TUOWEI2_OK) return code;
    if (size != 0) std::memcpy(writer_.begin_payload(size), payload, size);
    commit(size);
    return TUOWEI2_OK;
  }

 private:
  bool wait_for_room(std::size_t size) {
    if (timeout_ns_ < 0) return false;
    if (!deadline_) deadline_ = deadline_after(publisher_.context().timeout_or_default(timeout_ns_));
    return publisher_.wait_for_room(size, *deadline_);
  }

  Publisher& publisher_;
  layout::DirectWriter& writer_;
  std::int64_t timeout_ns_;
  std::optional<Instant> deadline_;
};

tuowei2_code poll_runs(tuowei2_direct_subscriber* handle, RunHandler handler, std::size_t max,
                       std::int64_t timeout_ns, std::size_t* count, Subscriber::Release release) {
  return guarded([&] {
    required(count, "count") = 0;
    if (handler.read == nullptr) throw_null("the handler");
    *count = usable(handle).subscriber->poll(handler, max, wait_time(timeout_ns), release);
  });
}

}  // namespace
}  // namespace tuowei2::client::direct

using namespace tuowei2;
using namespace tuowei2::client;

tuowei2_code tuowei2_publish_direct(tuowei2_client* client, const tuowei2_direct_publish_options* options,
                                    tuowei2_direct_publisher** publisher) {
  return guarded([&] {
    required(publisher, "publisher") = nullptr;
    const auto& given = sized(options, "tuowei2_direct_publish_options");
    *publisher = new tuowei2_direct_publisher{.publisher{direct::context_of_open(client), given}};
  });
}

tuowei2_code tuowei2_direct_publisher_get_info(tuowei2_direct_publisher* publisher,
                                               tuowei2_direct_publisher_info* info) {
  return guarded([&] {
    const std::size_t size = required(info, "info").size;
    if (size < sizeof *info) throw_wrong_size("tuowei2_direct_publisher_info", size, sizeof *info);
    *info = usable(publisher).publisher.info();
    info->size = size;
  });
}

tuowei2_code tuowei2_direct_wait_for_subscribers(tuowei2_direct_publisher* publisher, size_t count,
                                                 int64_t timeout_ns, size_t* joined) {
  return guarded([&] {
    required(joined, "joined") = 0;
    *joined = usable(publisher).publisher.wait_for_subscribers(count, deadline_after(wait_time(timeout_ns)));
  });
}

tuowei2_code tuowei2_direct_send(tuowei2_direct_publisher* publisher, const void* payload, size_t size,
                                 int64_t timeout_ns) {
  return guarded([&] { return direct::Sending{publisher, timeout_ns}.send(payload, size); });
}

tuowei2_code tuowei2_direct_send_batch(tuowei2_direct_publisher* publisher, const tuowei2_bytes* payloads,
                                       size_t count, int64_t timeout_ns, size_t* sent) {
  std::size_t done = 0;
  const tuowei2_code result = guarded([&] {
    direct::Sending sending{publisher, timeout_ns};
    if (count != 0) required(payloads, "payloads");
    for (; done < count; ++done) {
      const tuowei2_code code = sending.send(payloads[done].data, payloads[done].size);
      if (code != TUOWEI2_OK) return code;
    }
    return TUOWEI2_OK;
  });
  if (sent != nullptr) *sent = done;
  return result;
}

tuowei2_code tuowei2_direct_claim(tuowei2_direct_publisher* publisher, size_t size, int64_t timeout_ns,
                                  void** payload) {
  return guarded([&] {
    required(payload, "payload") = nullptr;
    const tuowei2_code code = direct::Sending{publisher, timeout_ns}.claim(size);
    if (code == TUOWEI2_OK) *payload = publisher->publisher.writer().begin_payload(size);
    return code;
  });
}

tuowei2_code tuowei2_direct_commit(tuowei2_direct_publisher* publisher, size_t size) {
  return guarded([&] { direct::Sending{publisher, 0}.commit(size); });
}

void tuowei2_direct_publisher_free(tuowei2_direct_publisher* publisher) {
  if (publisher != nullptr && !publisher->process.forked()) delete publisher;
}

tuowei2_code tuowei2_subscribe_direct(tuowei2_client* client, const tuowei2_direct_subscribe_options* options,
                                      tuowei2_direct_subscriber** subscriber) {
  return guarded([&] {
    const auto& given = sized(options, "tuowei2_direct_subscribe_options");
    const UserContext user = own_user_context(given.context, given.release);
    required(subscriber, "subscriber") = nullptr;
    if (given.inline_version != 0) direct::check_inline_version(given.inline_version);
    std::unique_ptr<tuowei2_direct_subscriber> made{new tuowei2_direct_subscriber{
        .subscriber = std::make_shared<direct::Subscriber>(direct::context_of_open(client), given, user)}};
    made->subscriber->start();
    *subscriber = made.release();
  });
}

tuowei2_code tuowei2_direct_wait_attached(tuowei2_direct_subscriber* subscriber, int64_t timeout_ns) {
  return guarded([&] {
    const Instant deadline = deadline_after(wait_time(timeout_ns));
    if (const auto why = usable(subscriber).subscriber->peers().await(deadline, deadline)) throw Error{*why};
  });
}

tuowei2_code tuowei2_direct_poll(tuowei2_direct_subscriber* subscriber, tuowei2_direct_handler_fn handler,
                                 void* context, size_t max, int64_t timeout_ns, size_t* count) {
  direct::MessageHandler target{handler, context};
  return tuowei2_direct_inline_poll(subscriber,
                                    handler != nullptr ? direct::read_with_message_handler : nullptr, &target,
                                    max, timeout_ns, count);
}

tuowei2_code tuowei2_direct_take(tuowei2_direct_subscriber* subscriber, tuowei2_direct_message* messages,
                                 size_t max, int64_t timeout_ns, size_t* count) {
  if (messages == nullptr && max != 0) return guarded([] { throw_null("messages"); });
  const auto keep = [](void* next, const tuowei2_direct_message* message) {
    *(*static_cast<tuowei2_direct_message**>(next))++ = *message;
  };
  direct::MessageHandler target{keep, static_cast<void*>(&messages)};
  return direct::poll_runs(subscriber, {direct::read_with_message_handler, &target}, max, timeout_ns, count,
                           direct::Subscriber::Release::kAtNextCall);
}

tuowei2_code tuowei2_direct_release(tuowei2_direct_subscriber* subscriber) {
  return guarded([&] { usable(subscriber).subscriber->release(); });
}

tuowei2_code tuowei2_direct_interrupt(tuowei2_direct_subscriber* subscriber) {
  return guarded([&] { usable(subscriber).subscriber->interrupt(); });
}

tuowei2_code tuowei2_direct_descriptor(tuowei2_direct_subscriber* subscriber, int* descriptor) {
  return guarded([&] { required(descriptor, "descriptor") = usable(subscriber).subscriber->descriptor(); });
}

void tuowei2_direct_subscriber_free(tuowei2_direct_subscriber* subscriber) {
  if (subscriber == nullptr || subscriber->process.forked()) return;
  subscriber->subscriber->close();
  delete subscriber;
}

tuowei2_code tuowei2_direct_inline_writer(tuowei2_direct_publisher* publisher, uint32_t inline_version,
                                          void** writer) {
  return guarded([&] {
    direct::check_inline_version(inline_version);
    required(writer, "writer") = &usable(publisher).publisher.writer();
  });
}

tuowei2_code tuowei2_direct_inline_notify(tuowei2_direct_publisher* publisher) {
  return guarded([&] { usable(publisher).publisher.notify(); });
}

tuowei2_code tuowei2_direct_inline_poll(tuowei2_direct_subscriber* subscriber, tuowei2_direct_run_fn handler,
                                        void* context, size_t max, int64_t timeout_ns, size_t* count) {
  return direct::poll_runs(subscriber, {handler, context}, max, timeout_ns, count,
                           direct::Subscriber::Release::kAtOnce);
}
