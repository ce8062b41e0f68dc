// The limits that span a client's subscriptions: global-concurrency, and deliveries that must run alone.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "model/types.hpp"

namespace tuowei2::client {

/// Leave to run `count` handlers. It must go back through Gate::leave().
struct Permit {
  std::uint32_t count = 0;
  std::uint64_t alone = 0;  // Unless 0, tells this turn of running alone from others.

  Permit split_one() {
    --count;
    return {1, std::exchange(alone, 0)};
  }
  void absorb(Permit& other) {
    count += std::exchange(other.count, 0);
    alone = std::max(alone, std::exchange(other.alone, 0));
  }
};

/// Safe from any thread. Its lock comes before any member's, so hold none when calling it.
class Gate {
 public:
  class Member {
   public:
    /// How many of its permits are held by handlers that the supervisor has given up on.
    virtual std::uint32_t count_superseded() = 0;
    /// Its turn has come.
    virtual void wake() = 0;

   protected:
    ~Member() = default;
  };

  /// A member that was refused must ask again this often, because a turn can lapse and a handler can be
  /// superseded with no call to the gate.
  static constexpr Duration kAskAgain = std::chrono::milliseconds{20};

  explicit Gate(std::uint32_t limit) : limit_{limit} {}

  void add(Member& member);
  void remove(Member& member);

  // Each gives `permit` back first. After false, the member is woken in its turn.
  bool enter(Member& member, Permit& permit, std::uint32_t wanted, Instant now);
  bool enter_alone(Member& member, Permit& permit, Instant now);
  void leave(Permit& permit);

  /// Whether a permit may serve the next delivery too, which saves the lock while nobody else wants it.
  bool may_keep(const Permit& permit) const {
    return permit.count != 0 && permit.alone == 0 && !contended_.load(std::memory_order_relaxed);
  }

 private:
  void take_back(Permit& permit);
  bool all_superseded() const;
  bool others_in_the_way(const Member& member, Instant now);
  bool admit(Member& member, Permit& permit, Permit granted, Instant now);
  bool refuse(Member& member, Instant now);
  void offer_turn(Instant now, const Member* awake = nullptr);

  const std::uint32_t limit_;
  std::atomic<bool> contended_ = false;

  std::mutex mutex_;
  std::vector<Member*> members_;
  std::deque<Member*> waiting_;
  std::uint32_t held_ = 0;
  std::uint64_t running_alone_ = 0;
  std::uint64_t alone_count_ = 0;

  // The next permit is kept for this member, though not for ever: a poller may never come back.
  Member* turn_ = nullptr;
  bool turn_is_alone_ = false;
  Instant turn_ends_{};
};

}  // namespace tuowei2::client
