// The half of Sender that serves sends with callbacks, on a thread that the first of them starts.
#include "client/handling.hpp"
#include "client/sender.hpp"

namespace tuowei2::client {
namespace {

/// In place of a time to wake at: the thread will look again before it sleeps.
constexpr Instant kAwake{};

}  // namespace

void Sender::send_async(const tuowei2_message& message, std::unique_ptr<Async> send, Patience& patience) {
  const Instant deadline = patience.deadline();
  if (callback_thread_id_.load() == std::thread::id{}) {
    check_message(message);
    connect(deadline);
    start_callback_thread();
  }
  const RawTrace trace = inherited_trace();
  send->queue_when_done = true;
  bool ring = false;
  const auto put = [&] {
    if (callbacks_owed_ >= kMostCallbacksOwed && !on_callback_thread()) return Admission::kFull;
    const Admission admission = outbox_->put(message, trace, send.get());
    if (admission != Admission::kAccepted) return admission;
    ring = !callbacks_wake_at_ || (send->done ? kAwake : deadline) < *callbacks_wake_at_;
    if (ring) callbacks_wake_at_ = kAwake;
    if (send->level == TUOWEI2_HANDLED) send->accepted_at = os::steady_now();
    send->timer = timers_.emplace_hint(timers_.end(), deadline, send.get());
    std::ignore = send.release();
    ++callbacks_owed_;
    return admission;
  };
  {
    const Locked locked{*this};
    if (open_) put();
  }
  if (send) put_waiting(patience, put);
  if (ring) link_.bells().ring();
}

void Sender::start_callback_thread() {
  const std::lock_guard starting{thread_mutex_};
  if (callback_thread_id_.load() != std::thread::id{}) return;
  {
    const std::lock_guard lock{lock_};
    throw_if_shut();
  }
  callback_thread_ = start_thread("tuowei2-sent", [self = shared_from_this()] { self->run_callbacks(); });
  callback_thread_id_ = callback_thread_.get_id();
}

bool Sender::on_callback_thread() const { return callback_thread_id_.load() == std::this_thread::get_id(); }

void Sender::run_callbacks() {
  for (std::vector<Tracked*> done; !(done = await_callbacks()).empty();) {
    for (Tracked* tracked : done) {
      const std::unique_ptr<Async> send{static_cast<Async*>(tracked)};
      send->report(*send);
      if (context_->process.forked()) return;
    }
    std::unique_lock lock{lock_};
    const bool awaited = callbacks_owed_ >= kMostCallbacksOwed || awaiting_callbacks_;
    callbacks_owed_ -= done.size();
    lock.unlock();
    if (awaited) link_.bells().ring();
  }
}

/// Empty once there will be no more.
std::vector<Tracked*> Sender::await_callbacks() {
  for (;;) {
    const std::uint32_t rings = link_.bells().rings();
    const Instant now = os::steady_now();
    std::unique_lock lock{lock_};
    for (const auto& [deadline, send] : timers_) {
      if (deadline > now && !failure_) break;
      outbox_->receipts().abandon(*send, why_unanswered());
    }
    std::vector<Tracked*> done = outbox_->receipts().take_done();
    for (Tracked* send : done) timers_.erase(static_cast<Async*>(send)->timer);
    callbacks_wake_at_ = kAwake;
    if (!done.empty() || failure_) return done;

    if (timers_.empty()) {
      callbacks_wake_at_.reset();
      lock.unlock();
      os::futex_wait(link_.bells().header.bell, rings, kNever);  // No herald concerns it.
    } else {
      const Instant wake_at = *(callbacks_wake_at_ = timers_.begin()->first);
      lock.unlock();
      wait_until(wake_at, [&] { return outbox_->receipts().has_done() || callbacks_wake_at_ != wake_at; });
    }
  }
}

}  // namespace tuowei2::client
