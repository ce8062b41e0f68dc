// The direct lane: subscribing, and with direct_publisher.hpp, publishing.
#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "tuowei2/direct_publisher.hpp"

namespace tuowei2 {

/// A publisher, as a subscriber sees it. Its views last until its last notice returns.
class DirectSource {
 public:
  explicit DirectSource(const tuowei2_direct_source& raw) : raw_{&raw} {}

  std::uint64_t id() const { return raw_->id; }
  std::string_view event() const { return detail::from_c(raw_->event); }
  std::string_view name() const { return detail::from_c(raw_->name); }

 private:
  const tuowei2_direct_source* raw_;
};

class DirectMessage {
 public:
  explicit DirectMessage(const tuowei2_direct_message& raw) : raw_{raw} {}

  /// Aligned to 8. It lasts until the handler returns.
  std::string_view payload() const { return detail::from_c(raw_.payload); }
  /// Counts the publisher's messages, from 1.
  std::uint64_t sequence() const { return raw_.sequence; }
  /// With `skip`: how many of the publisher's messages were lost just before this one.
  std::uint64_t missed() const { return raw_.missed; }
  DirectSource publisher() const { return DirectSource{*raw_.publisher}; }
  std::string_view event() const { return publisher().event(); }

 private:
  tuowei2_direct_message raw_;
};

/// A publisher has joined, before its first message, or has gone, after its last.
struct DirectNotice {
  tuowei2_direct_change change;
  DirectSource publisher;
  std::uint64_t missed;  ///< With `skip`, in a last notice: how many were lost after the last message.
};

enum class DirectMode : std::uint32_t {
  kBlock = TUOWEI2_DIRECT_BLOCK,  ///< Reads in place and loses nothing: a publisher waits for it.
  kSkip = TUOWEI2_DIRECT_SKIP,    ///< Reads a checked copy, and once a ring behind skips to the newest.
};

struct DirectSubscribeOptions {
  std::vector<std::string> events{};  ///< Patterns: at least one.
  std::string name{};  ///< What publishers and tools call it. Empty: instance-name, or a unique one.
  DirectMode mode = DirectMode::kBlock;
  /// Runs where the handler would. It must not throw.
  std::function<void(const DirectNotice&)> on_notice{};
};

namespace detail {

/// Returns null, or the text of what the handler threw, which `thrown` then holds.
template <class Handler>
const char* read_run(Handler& handler, std::exception_ptr& thrown, void* run,
                     const tuowei2_direct_source* publisher, std::uint64_t missed) noexcept {
  try {
    static_cast<layout::DirectRun*>(run)->read(
        [&](std::span<const std::byte> payload, std::uint64_t sequence) {
          const tuowei2_bytes bytes{reinterpret_cast<const char*>(payload.data()), payload.size()};
          const DirectMessage message{{bytes, sequence, std::exchange(missed, 0), publisher}};
          handler(message);
        });
    return nullptr;
  } catch (const std::exception& failure) {
    thrown = std::current_exception();
    return failure.what();
  } catch (...) {
    thrown = std::current_exception();
    return "an exception of unknown type";
  }
}

/// `Handler` is std::nullptr_t for a DirectPoller.
template <class Handler>
tuowei2_direct_subscriber* subscribe_direct(tuowei2_client* client, const DirectSubscribeOptions& options,
                                            Handler handler) {
  struct Callbacks {
    Handler handler;
    std::function<void(const DirectNotice&)> on_notice;
    std::exception_ptr thrown{};
  };
  std::vector<tuowei2_bytes> events;
  events.reserve(options.events.size());
  for (const std::string& event : options.events) events.push_back(to_c(event));
  tuowei2_direct_subscribe_options raw{};
  raw.size = sizeof raw;
  raw.events = events.data();
  raw.event_count = events.size();
  raw.name = to_c(options.name);
  raw.mode = static_cast<std::uint32_t>(options.mode);
  raw.inline_version = layout::kLayoutVersion;
  if constexpr (!std::is_null_pointer_v<Handler>) {
    raw.inline_handler = [](void* context, void* run, const tuowei2_direct_source* from,
                            std::uint64_t missed) {
      auto& callbacks = *static_cast<Callbacks*>(context);
      return read_run(callbacks.handler, callbacks.thrown, run, from, missed);
    };
  }
  if (options.on_notice) {
    raw.on_notice = [](void* context, const tuowei2_direct_notice* notice) noexcept {
      static_cast<Callbacks*>(context)->on_notice(
          {notice->change, DirectSource{*notice->publisher}, notice->missed});
    };
  }
  raw.release = delete_context<Callbacks>;
  raw.context = new Callbacks{std::move(handler), options.on_notice};
  tuowei2_direct_subscriber* subscriber = nullptr;
  must(tuowei2_subscribe_direct(client, &raw, &subscriber));
  return subscriber;
}

}  // namespace detail

/// Reads every publisher whose event matches, also those that come later. For one thread at a time. It
/// carries on while the supervisor is away, and may outlive its Client.
class [[nodiscard]] DirectSubscription {
 public:
  DirectSubscription() = default;
  explicit DirectSubscription(tuowei2_direct_subscriber* raw) : raw_{raw} {}

  /// Waits until a supervisor has it. False if the time runs out.
  [[nodiscard]] bool wait_attached(std::chrono::nanoseconds timeout) const {
    const tuowei2_code code = tuowei2_direct_wait_attached(raw_.get(), timeout.count());
    if (code != TUOWEI2_NO_SUPERVISOR) detail::must(code);
    return code == TUOWEI2_OK;
  }

  /// Leaves, as the destructor does. No handler starts after this returns, and none still runs unless it is
  /// the caller.
  void close() { raw_.reset(); }

 protected:
  detail::Handle<tuowei2_direct_subscriber, tuowei2_direct_subscriber_free> raw_;
};

/// A direct subscription whose handlers run on your thread.
class [[nodiscard]] DirectPoller : public DirectSubscription {
 public:
  using DirectSubscription::DirectSubscription;

  static constexpr std::size_t kBatch = 4096;

  /// Waits up to `timeout` for a first message or notice, then runs `handler(const DirectMessage&)` for up to
  /// `max` that are ready, and returns how many. If the handler throws, so does this, and that message counts
  /// as read.
  template <class Handler>
  std::size_t poll(Handler&& handler, std::size_t max = kBatch, std::chrono::nanoseconds timeout = {}) {
    struct Call {
      std::remove_reference_t<Handler>& handler;
      std::exception_ptr thrown{};
    } call{handler};
    const auto read = [](void* context, void* run, const tuowei2_direct_source* from, std::uint64_t missed) {
      auto& [target, thrown] = *static_cast<Call*>(context);
      return detail::read_run(target, thrown, run, from, missed);
    };
    std::size_t count = 0;
    detail::must(tuowei2_direct_inline_poll(raw_.get(), read, &call, max, timeout.count(), &count));
    if (call.thrown) std::rethrow_exception(call.thrown);
    return count;
  }

  template <class Handler>
  std::size_t poll(Handler&& handler, std::chrono::nanoseconds timeout) {
    return poll(std::forward<Handler>(handler), kBatch, timeout);
  }

  /// From any thread: the poll that is waiting, or else the next one, returns without waiting.
  void interrupt() const { detail::must(tuowei2_direct_interrupt(raw_.get())); }

  /// For epoll or poll. When it is readable, poll until that gives fewer than `max`, which arms it again. It
  /// may be readable with nothing to read. Do not read or close it.
  int descriptor() {
    int descriptor = -1;
    detail::must(tuowei2_direct_descriptor(raw_.get(), &descriptor));
    return descriptor;
  }
};

}  // namespace tuowei2
