#include "client/link.hpp"

#include <fmt/core.h>

#include "client/bell.hpp"
#include "control/connection.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"
#include "os/socket.hpp"

namespace tuowei2::client {
namespace {

constexpr Duration kFirstPause = std::chrono::milliseconds{2};
constexpr Duration kLongestPause = std::chrono::milliseconds{100};

}  // namespace

Link::Link(const Context& context, Owner& owner)
    : context_{context}, owner_{owner}, tick_interval_{context.settings.heartbeat_interval} {}

Link::Link(const Context& context, Owner& owner, Registration registration, int doorbell)
    : context_{context},
      owner_{owner},
      registration_{std::move(registration)},
      doorbell_{doorbell},
      tick_interval_{registration_->heartbeat_interval} {}

std::optional<Error> Link::await(Instant absent_deadline, Instant deadline) {
  std::unique_lock lock{mutex_};
  if (!stopping_ && !thread_.joinable()) {
    kick_.emplace(os::make_event());
    thread_ = start_thread("tuowei2-link", [this] { run(); });
  } else if (!stopping_ && !registration_) {
    os::signal_event(kick_->get());
  }
  const std::uint64_t failures_before = failures_;
  ++waiters_;
  std::optional<Error> why;
  while (!why && !attached_) {
    const Instant now = os::steady_now();
    const bool failed = failures_ != failures_before;
    const bool absent = failed && failure_->code() == TUOWEI2_NO_SUPERVISOR;
    if (failure_is_final_ || (failed && !absent && !registration_) ||
        (absent && !asking_ && now >= std::min(absent_deadline, deadline))) {
      why = failure_;
    } else if (stopping_) {
      why.emplace(TUOWEI2_CLOSED, "it was closed before it had attached");
    } else if (now >= deadline) {
      why.emplace(TUOWEI2_NO_SUPERVISOR,
                  fmt::format("no supervisor at {} has answered in time: check that tuowei2d is running",
                              printable(context_.settings.registry_address)));
    } else {
      changed_.wait_until(lock, now < absent_deadline ? std::min(absent_deadline, deadline) : deadline);
    }
  }
  --waiters_;
  return why;
}

void Link::tick_soon() {
  if (!tick_wanted_.load() && !tick_wanted_.exchange(true)) os::signal_event(kick_->get());
}

void Link::stop() {
  std::thread thread;
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
    thread.swap(thread_);
  }
  changed_.notify_all();
  if (!thread.joinable()) return;
  os::signal_event(kick_->get());
  thread.join();
}

void Link::run() {
  Duration pause = kFirstPause;
  while (!stopping_) {
    try {
      attach_and_watch();
    } catch (const Error& failure) {
      const bool retry = should_retry(failure);
      if (attached_.exchange(false)) {
        pause = kFirstPause;
        owner_.on_hang_up();
      }
      if (!retry) owner_.on_refused(failure);
      const std::lock_guard lock{mutex_};
      asking_ = false;
      ++failures_;
      failure_ = failure;
      failure_is_final_ = !retry;
      changed_.notify_all();
      if (!retry) break;
    }
    sleep(-1, deadline_after(pause));
    pause = std::min(2 * pause, kLongestPause);
    std::unique_lock lock{mutex_};
    if (!registration_ && !channel_ && waiters_ == 0) {
      lock.unlock();
      sleep(-1, kNever);
      pause = kFirstPause;
    }
  }
  attached_ = false;
  liveness_lock_.reset();
}

/// True if `socket` is readable. A kick ends the sleep early.
bool Link::sleep(int socket, Instant deadline) {
  if (stopping_) return false;
  if (os::wait_readable(socket, kick_->get(), deadline)) return true;
  os::clear_event(kick_->get());
  return false;
}

void Link::attach_and_watch() {
  control::Connection connection{context_.settings, Instant{}};
  const ClosedInChild closed_in_child{connection.socket()};
  asking_ = true;
  send_attach(connection);
  // A supervisor that listens may be stopped, or still recovering: it gets as long as it needs.
  while (!sleep(connection.socket(), kNever)) {
    if (stopping_) return;
  }
  const auto answer = control::Connection::expect<control::Attached>(
      connection.receive(deadline_after(context_.settings.send_timeout)));
  adopt(answer, connection.take_descriptors());
  renew_lease(connection.socket());
  owner_.on_attached(channel_->memory, answer);
  wake_supervisor();  // A wake meant for it may have gone to the old eventfd.
  name_in_use_since_.reset();
  if (std::exchange(last_logged_code_, TUOWEI2_OK) != TUOWEI2_OK) {
    context_.log(TUOWEI2_LOG_INFO, describe() + " is attached");
  }
  {
    const std::lock_guard lock{mutex_};
    attached_ = true;
    asking_ = false;
  }
  changed_.notify_all();
  watch(connection);
}

void Link::send_attach(control::Connection& connection) {
  const PrivateDescriptor pidfd{os::open_own_pidfd()};
  control::Attach request{.client = context_.client_id, .registration = registration_};
  std::vector<int> descriptors{pidfd.get()};
  if (registration_) descriptors.push_back(doorbell_);
  if (channel_) {
    request.resume = {channel_->id, channel_->memory.max_payload_bytes, owner_.before_resume()};
    descriptors.push_back(channel_->memfd.get());
  }
  connection.send(request, descriptors, deadline_after(context_.settings.send_timeout));
}

void Link::adopt(const control::Attached& answer, std::vector<os::Descriptor> descriptors) {
  if (descriptors.size() != (channel_ ? 2U : 3U) || answer.max_payload_bytes > kMaxPayloadCeilingBytes) {
    throw Error{TUOWEI2_DAMAGED,
                "the supervisor's answer lacks its descriptors, or has too high a max-payload"};
  }
  if (channel_) {
    channel_->wake.redirect_to(descriptors[0]);
  } else {
    const layout::ChannelShape shape{
        registration_ ? layout::ChannelKind::kInstance : layout::ChannelKind::kSender,
        answer.max_payload_bytes};
    os::Mapping mapping =
        os::map_sealed_memory(descriptors[2].get(), shape.total_bytes(), os::Access::kReadWrite);
    const ChannelMemory memory{mapping.data(), answer.max_payload_bytes};
    // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved.
    channel_.reset(new Channel{answer.channel, PrivateDescriptor{std::move(descriptors[0])},
                               PrivateDescriptor{std::move(descriptors[2])}, std::move(mapping), memory});
  }
  liveness_lock_.emplace(std::move(descriptors[1]));
  if (registration_) {
    registration_->patterns = answer.patterns;
    registration_->from = {};
  }
}

void Link::watch(control::Connection& connection) {
  Instant tick = deadline_after(tick_interval_);
  while (!stopping_) {
    if (tick_wanted_) tick = std::min(tick, deadline_after(Gate::kAskAgain));
    if (sleep(connection.socket(), tick)) {
      connection.receive(deadline_after(context_.settings.send_timeout));  // Throws a hang-up or a Refusal.
      throw Error{TUOWEI2_DAMAGED, "the supervisor sent an answer that nobody had asked for"};
    }
    if (os::steady_now() < tick) continue;
    tick_wanted_ = false;
    tick = deadline_after(tick_interval_);
    renew_lease(connection.socket());
    owner_.on_tick();
  }
}

/// If the supervisor is there after `now`, the next one starts later, and then waits an eviction period for
/// us.
void Link::renew_lease(int socket) {
  const Instant now = os::coarse_steady_now();
  if (!registration_ || os::wait_readable(socket, Instant{})) return;
  lease_end_.store(now + eviction_period(*registration_), std::memory_order_relaxed);
}

bool Link::should_retry(const Error& failure) {
  const tuowei2_code code = failure.code();
  if (!registration_ && !channel_)
    return true;  // The sender that waits is told, and the next one tries again.

  bool retry = code == TUOWEI2_NO_SUPERVISOR;
  if (!attached_ && code == TUOWEI2_NAME_IN_USE) {
    if (!name_in_use_since_) name_in_use_since_ = os::steady_now();
    retry = os::steady_now() - *name_in_use_since_ < kNameInUsePatience;
  } else if (!attached_ && channel_) {
    // A channel holds work, so it outwaits what an operator can mend.
    retry = retry || code == TUOWEI2_DENIED || code == TUOWEI2_LIMIT || code == TUOWEI2_SYSTEM;
  }
  // One line for each kind of trouble in a row.
  if (retry && std::exchange(last_logged_code_, code) != code) {
    context_.log(TUOWEI2_LOG_WARN, fmt::format("{} keeps trying to attach: {}", describe(), failure.what()));
  }
  return retry;
}

std::string Link::describe() const {
  if (!registration_) return "the sender";
  return fmt::format("instance {} of group {}", in_quotes(registration_->instance),
                     in_quotes(registration_->group));
}

}  // namespace tuowei2::client
