#include "client/gate.hpp"

#include <algorithm>

#include "os/wait.hpp"

namespace tuowei2::client {
namespace {

constexpr Duration kTurnTime = 5 * Gate::kAskAgain;

}  // namespace

void Gate::add(Member& member) {
  const std::lock_guard lock{mutex_};
  members_.push_back(&member);
}

void Gate::remove(Member& member) {
  const std::lock_guard lock{mutex_};
  std::erase(members_, &member);
  std::erase(waiting_, &member);
  if (turn_ == &member) turn_ = nullptr;
  offer_turn(os::steady_now());
}

bool Gate::enter(Member& member, Permit& permit, std::uint32_t wanted, Instant now) {
  const std::lock_guard lock{mutex_};
  take_back(permit);
  if (others_in_the_way(member, now)) return refuse(member, now);
  const std::uint32_t taken = held_ + (turn_ != nullptr && turn_ != &member ? 1 : 0);
  if (taken >= limit_) return refuse(member, now);
  return admit(member, permit, {waiting_.empty() ? std::min(wanted, limit_ - taken) : 1}, now);
}

bool Gate::enter_alone(Member& member, Permit& permit, Instant now) {
  const std::lock_guard lock{mutex_};
  take_back(permit);
  if (others_in_the_way(member, now)) return refuse(member, now);
  if (held_ < limit_ && all_superseded()) {
    running_alone_ = ++alone_count_;
    return admit(member, permit, {1, running_alone_}, now);
  }
  // Nobody else starts from now on, or a busy client would never be empty.
  if (turn_ != nullptr && turn_ != &member) waiting_.push_front(turn_);
  std::erase(waiting_, &member);
  turn_ = &member;
  turn_is_alone_ = true;
  turn_ends_ = now + kTurnTime;
  contended_.store(true, std::memory_order_relaxed);
  return false;
}

void Gate::leave(Permit& permit) {
  if (permit.count == 0) return;
  const std::lock_guard lock{mutex_};
  take_back(permit);
  if (contended_.load(std::memory_order_relaxed)) offer_turn(os::steady_now());
}

void Gate::take_back(Permit& permit) {
  held_ -= permit.count;
  if (permit.alone == running_alone_) running_alone_ = 0;
  if (permit.count != 0 && turn_ != nullptr && turn_is_alone_) turn_->wake();
  permit = {};
}

bool Gate::all_superseded() const {
  if (held_ == 0) return true;
  std::uint32_t superseded = 0;
  for (Member* member : members_) superseded += member->count_superseded();
  return superseded >= held_;
}

bool Gate::others_in_the_way(const Member& member, Instant now) {
  if (running_alone_ != 0 && all_superseded()) running_alone_ = 0;
  offer_turn(now, &member);
  return running_alone_ != 0 || (turn_ != nullptr && turn_ != &member && turn_is_alone_);
}

bool Gate::admit(Member& member, Permit& permit, Permit granted, Instant now) {
  permit = granted;
  held_ += granted.count;
  std::erase(waiting_, &member);
  if (turn_ == &member) turn_ = nullptr;
  offer_turn(now);
  return true;
}

bool Gate::refuse(Member& member, Instant now) {
  if (turn_ != &member && std::ranges::find(waiting_, &member) == waiting_.end()) waiting_.push_back(&member);
  offer_turn(now);
  return false;
}

void Gate::offer_turn(Instant now, const Member* awake) {
  if (now >= turn_ends_) turn_ = nullptr;
  if (turn_ == nullptr && !waiting_.empty() && running_alone_ == 0 && held_ < limit_) {
    turn_ = waiting_.front();
    waiting_.pop_front();
    turn_is_alone_ = false;
    turn_ends_ = now + kTurnTime;
    if (turn_ != awake) turn_->wake();
  }
  contended_.store(turn_ != nullptr || !waiting_.empty() || running_alone_ != 0, std::memory_order_relaxed);
}

}  // namespace tuowei2::client
