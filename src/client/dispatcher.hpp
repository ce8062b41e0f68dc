// The lock around an Inbox: hands its deliveries to threads, and takes their results. It lives as long as its
// subscription or any owned delivery.
#pragma once

#include "client/biased_lock.hpp"
#include "client/handling.hpp"
#include "client/link.hpp"

namespace tuowei2::client {

/// A thread's place in a subscription. Of the library's threads, only the leader watches the channel.
enum class Role : std::uint8_t { kPoller, kLeader, kFollower };

/// What a thread should do next.
struct Turn {
  enum Kind : std::uint8_t { kRun, kWait, kStop };
  Kind kind = kWait;
  std::uint32_t wake_on = 0;  // With kWait: ClientWaiting bits to add.
};

/// Safe from any thread.
class Dispatcher final : public std::enable_shared_from_this<Dispatcher>, Gate::Member, Link::Owner {
 public:
  /// `summon` starts or wakes a library thread as leader, and is empty for a subscription that polls.
  Dispatcher(std::shared_ptr<Context> context, Registration registration, std::uint64_t stop_after,
             std::function<void()> summon);
  ~Dispatcher();

  /// Takes the result of what `handling` last ran, if anything, and gives it the next callback to run. Both
  /// go up in one publish.
  Turn advance(Handling& handling, Role& role);
  /// Only takes the result, and gives back the permit.
  void retire(Handling& handling);
  /// Starts deliveries as owned, from `count` on. kRun means that `letter` has a dead letter to run first.
  Turn take(std::span<tuowei2_delivery*> owned, std::size_t& count, Handling& letter);

  std::unique_ptr<Handling> defer(Handling& handling);
  /// All are this dispatcher's, which the caller keeps alive, and are freed. With no verdicts, all are acked.
  tuowei2_code settle(std::span<tuowei2_delivery* const> owned, std::span<const Verdict> verdicts);
  void extend(const Job& job, Duration time);
  bool superseded(const Job& job) const { return ended_.load() || inbox_->superseded(job); }

  /// Returns once attached, or once it is clear that no supervisor is there. Throws a refusal.
  void attach();
  /// Nothing more starts, and every waiting thread gets kStop.
  void begin_close();
  /// The rest of closing, which waits for every callback. False if results were not stored in time.
  bool finish_close();
  bool wait_ended(Instant deadline);
  /// Throws if the supervisor has closed it for good.
  void throw_if_refused();
  /// No thread came when summoned.
  void forget_leader();

  void wake() override;
  /// Null until the first attach.
  layout::ChannelHeader* header() const { return header_.load(std::memory_order_acquire); }
  std::uint32_t concurrency() const { return inbox_->concurrency(); }
  bool created_group() const { return created_group_.load(); }
  int doorbell() const { return doorbell_.get(); }
  void ring_doorbell() const;
  Link& link() { return link_; }
  Context& context() const { return *context_; }

 private:
  class Locked;
  Dispatcher(std::shared_ptr<Context> context, Registration registration, std::uint64_t stop_after,
             std::function<void()> summon, std::pair<os::Descriptor, os::Descriptor> doorbell);

  void conclude(Handling& handling);
  Next look();
  bool enter_gate(Permit& permit, Next next, std::uint32_t wanted);
  Turn run_turn(Role& role);
  Turn idle_turn(Role& role);
  bool has_ended() const;
  std::unique_ptr<Handling> reuse_or_make();
  void recycle(std::unique_ptr<Handling> settled);
  void after_unlock(std::uint32_t chores);
  void wake_everyone();
  void summon_if_needed();
  void abandon_running();
  void rejoin();
  void log_eviction();
  template <class Done>
  bool wait_locally(Instant deadline, Done done);
  template <class Done>
  bool wait_for_supervisor(Instant deadline, Done done);

  std::uint32_t count_superseded() override;
  void on_attached(const ChannelMemory& memory, const control::Attached& answer) override;
  void on_hang_up() override;
  std::uint64_t before_resume() override;
  void on_refused(const Error& refusal) override;
  void on_tick() override;

  /// What a locked section leaves for after the lock.
  enum Chore : std::uint32_t {
    kWakeSupervisor = 1,
    kWakeWaiters = 2,
    kRingProgress = 4,
    kSummon = 8,
    kRejoin = 16,
  };

  const std::shared_ptr<Context> context_;
  const std::uint64_t stop_after_;
  const std::function<void()> summon_;
  const PrivateDescriptor doorbell_;
  const PrivateDescriptor doorbell_button_;

  BiasedLock lock_;
  std::optional<Inbox> inbox_;
  std::uint32_t chores_ = 0;
  std::uint32_t in_callbacks_ = 0;
  std::uint32_t abandoned_ = 0;  // Deliveries that were running at its end, and still hold their permits.
  bool has_leader_ = false;
  bool stopped_ = false;  // Closing, or refused.
  bool end_announced_ = false;
  bool eviction_unlogged_ = false;
  std::vector<std::unique_ptr<Handling>> spares_;  // Settled ones, with their buffers.
  std::optional<Error> refusal_;

  std::atomic<layout::ChannelHeader*> header_ = nullptr;
  std::atomic<bool> ended_ = false;  // No more results are taken.
  std::atomic<bool> created_group_ = false;
  std::atomic<bool> in_background_ = false;  // attach() has returned.
  std::uint32_t progress_ = 0;               // A futex, rung as the subscription nears its end.

  Link link_;
};

/// Holds the lock. At its end it publishes what was written, and then does the chores.
class Dispatcher::Locked {
 public:
  explicit Locked(Dispatcher& dispatcher) : self_{dispatcher} { self_.lock_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  [[gnu::always_inline]] ~Locked() {
    std::uint32_t chores = std::exchange(self_.chores_, 0);
    if (self_.inbox_ && self_.inbox_->publish()) chores |= kWakeSupervisor;
    self_.lock_.unlock();
    if (chores != 0) self_.after_unlock(chores);
  }

 private:
  Dispatcher& self_;
};

}  // namespace tuowei2::client
