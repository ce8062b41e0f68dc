// The threads, locks and waits around an Outbox.
#pragma once

#include "client/bell.hpp"
#include "client/biased_lock.hpp"
#include "client/link.hpp"
#include "client/outbox.hpp"

namespace tuowei2::client {

/// A call's deadline, which reads the clock only if the call has to wait.
class Patience {
 public:
  Patience(const Context& context, std::int64_t timeout_ns) : context_{context}, timeout_ns_{timeout_ns} {}
  Instant deadline();

 private:
  const Context& context_;
  std::int64_t timeout_ns_;
  std::optional<Instant> deadline_;
};

/// Safe from any thread. Each call throws what the C API returns for it.
class Sender final : public std::enable_shared_from_this<Sender>, Link::Owner {
 public:
  /// A send with a callback.
  struct Async : Tracked {
    std::function<void(Async&)> report;
    Instant accepted_at;
    std::multimap<Instant, Async*>::iterator timer;
  };

  explicit Sender(std::shared_ptr<Context> context) : context_{std::move(context)} {}

  void connect(Instant deadline);

  /// Returns once all are accepted. `tracked` is null, or one for each. `accepted` counts them even if this
  /// throws, and await() must follow for that many.
  void send(std::span<const tuowei2_message> messages, Tracked* tracked, Patience& patience,
            std::size_t& accepted);
  /// send() of one untracked message.
  void send(const tuowei2_message& message);
  /// Returns with each of them done.
  void await(std::span<Tracked> sends, Instant deadline);
  /// Returns the reason where send() would wait.
  std::optional<std::string> try_send(const tuowei2_message& message);
  void send_async(const tuowei2_message& message, std::unique_ptr<Async> send, Patience& patience);

  void flush(Instant deadline);
  void close(Instant deadline);
  bool on_callback_thread() const;

 private:
  class Locked;
  static constexpr std::size_t kMostCallbacksOwed = std::size_t{1} << 18;

  template <class Put>
  void put_waiting(Patience& patience, Put put);
  template <class Done>
  bool wait_until(Instant deadline, Done done);
  std::string why_not(Admission admission) const;
  std::string why_unanswered() const;
  void throw_if_shut() const;
  void attach(Instant absent_deadline, Instant deadline);
  void await_stored(Instant deadline);
  void end(const Error& cause);
  void start_callback_thread();
  void run_callbacks();
  std::vector<Tracked*> await_callbacks();

  void on_attached(const ChannelMemory& memory, const control::Attached& answer) override;
  void on_hang_up() override {}
  std::uint64_t before_resume() override { return 0; }
  void on_refused(const Error& refusal) override;
  void on_tick() override;

  const std::shared_ptr<Context> context_;

  BiasedLock lock_;
  bool open_ = false;  // Attached at least once, and neither closing nor refused.
  std::optional<Outbox> outbox_;
  std::optional<Error> failure_;  // Why no answer will come any more.
  bool closing_ = false;
  std::size_t refusals_logged_ = 0;

  std::multimap<Instant, Async*> timers_;  // Sends whose callbacks have yet to be taken up.
  std::size_t callbacks_owed_ = 0;
  bool awaiting_callbacks_ = false;
  std::optional<Instant> callbacks_wake_at_;  // Nothing while that thread has no send to wait for.

  std::mutex thread_mutex_;
  std::thread callback_thread_;
  std::atomic<std::thread::id> callback_thread_id_;

  Link link_{*context_, *this};
};

/// Holds the lock, and at its end publishes what was written.
class Sender::Locked {
 public:
  explicit Locked(Sender& sender) : sender_{sender} { sender_.lock_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  [[gnu::always_inline]] ~Locked() {
    const bool wake = sender_.outbox_ && sender_.outbox_->publish();
    sender_.lock_.unlock();
    if (wake) sender_.link_.wake_supervisor();
  }

 private:
  Sender& sender_;
};

/// Whoever waits reads the answers itself, so that none takes a hop through another thread.
template <class Done>
bool Sender::wait_until(Instant deadline, Done done) {
  return wait_on_channel(link_.bells(), context_->settings.idle, deadline, [&] {
    const Locked locked{*this};
    outbox_->collect();
    if (outbox_->damaged()) link_.tick_soon();
    return done() || failure_ ? 0U : layout::kOnBell | layout::kForRelease;
  });
}

/// `put` runs under the lock until it returns kAccepted.
template <class Put>
void Sender::put_waiting(Patience& patience, Put put) {
  constexpr Duration kWaitForGoodRoom = std::chrono::milliseconds{1};
  const Instant deadline = patience.deadline();
  connect(deadline);
  const Instant any_room_from = std::min(deadline, deadline_after(kWaitForGoodRoom));
  Admission admission = Admission::kFull;
  const auto try_put = [&] {
    throw_if_shut();
    admission = put();
    return admission == Admission::kAccepted;
  };
  if (wait_until(any_room_from, [&] { return outbox_->has_good_room() && try_put(); }) &&
      admission == Admission::kAccepted) {
    return;
  }
  if (wait_until(deadline, try_put)) return;
  const std::lock_guard lock{lock_};
  throw Error{TUOWEI2_NOT_SENT, "not sent before the timeout: " + why_not(admission)};
}

}  // namespace tuowei2::client
