// The half of Dispatcher that every message passes through.
#include "client/dispatcher.hpp"

#include "client/bell.hpp"
#include "os/socket.hpp"

namespace tuowei2::client {

[[gnu::always_inline]] inline void Dispatcher::conclude(Handling& handling) {
  const Handling::Phase phase = std::exchange(handling.phase, Handling::Phase::kIdle);
  if (phase == Handling::Phase::kIdle) return;
  inbox_->let_go(handling.job);
  if (phase == Handling::Phase::kInHandler) inbox_->finish(handling.job.attempt, handling.verdict);
  --in_callbacks_;
  if (stopped_ || inbox_->leaving()) [[unlikely]] {
    if (ended_ && phase == Handling::Phase::kInHandler) --abandoned_;
    chores_ |= kRingProgress;
  }
  if (inbox_->needs_room()) [[unlikely]]
    chores_ |= kWakeWaiters;  // Whoever sleeps did not ask to be woken for room.
}

[[gnu::always_inline]] inline Next Dispatcher::look() {
  if (inbox_->take_eviction()) [[unlikely]]
    rejoin();
  const Next next = inbox_->look();
  if (next == Next::kNothing || link_.has_lease()) [[likely]]
    return next;
  link_.tick_soon();
  return Next::kNothing;
}

[[gnu::always_inline]] inline Turn Dispatcher::run_turn(Role& role) {
  ++in_callbacks_;
  if (role == Role::kPoller) return {Turn::kRun};
  if (std::exchange(role, Role::kFollower) == Role::kLeader) has_leader_ = false;
  if (!has_leader_ && std::max(inbox_->running(), in_callbacks_) < inbox_->concurrency()) {
    has_leader_ = true;
    chores_ |= kSummon;
  }
  return {Turn::kRun};
}

Turn Dispatcher::idle_turn(Role& role) {
  if (stopped_) return {Turn::kStop};
  if (inbox_->damaged()) link_.tick_soon();
  if (has_ended()) {
    if (!std::exchange(end_announced_, true)) chores_ |= kRingProgress;
    if (role == Role::kPoller) return {Turn::kStop};
  }
  if (role == Role::kFollower && !std::exchange(has_leader_, true)) role = Role::kLeader;
  return {Turn::kWait, inbox_->needs_room() ? layout::kForRelease : 0U};
}

bool Dispatcher::enter_gate(Permit& permit, Next next, std::uint32_t wanted) {
  Gate& gate = context_->gate;
  const bool entered = next == Next::kAloneDelivery ? gate.enter_alone(*this, permit, os::steady_now())
                                                    : gate.enter(*this, permit, wanted, os::steady_now());
  if (!entered) link_.tick_soon();
  return entered;
}

Turn Dispatcher::advance(Handling& handling, Role& role) {
  Next permitted = context_->gate.may_keep(handling.permit) ? Next::kDelivery : Next::kNothing;
  bool refused = false;
  Turn turn;
  for (;;) {
    Next next = Next::kNothing;
    {
      const Locked locked{*this};
      conclude(handling);
      if (!stopped_) next = look();
      if (next == Next::kNothing || (refused && next != Next::kDeadLetter)) {
        turn = idle_turn(role);
        break;
      }
      if (next == permitted) [[likely]] {
        const bool in_place = role == Role::kPoller || inbox_->concurrency() == 1;
        if (!inbox_->start(handling.job, in_place ? Reading::kInPlace : Reading::kCopy)) continue;
        handling.present(Handling::Phase::kInHandler);
        return run_turn(role);
      }
      if (next == Next::kDeadLetter) {
        inbox_->take_dead_letter(handling.job);
        handling.present(Handling::Phase::kDeadLetter);
        turn = run_turn(role);
        break;
      }
    }
    refused = !enter_gate(handling.permit, next, 1);
    permitted = next;
  }
  context_->gate.leave(handling.permit);
  return turn;
}

void Dispatcher::retire(Handling& handling) {
  {
    const Locked locked{*this};
    conclude(handling);
  }
  context_->gate.leave(handling.permit);
}

Turn Dispatcher::take(std::span<tuowei2_delivery*> owned, std::size_t& count, Handling& letter) {
  Role role = Role::kPoller;
  Permit& permit = letter.permit;
  Next permitted = Next::kNothing;
  bool refused = false;
  Turn turn;
  for (;;) {
    Next next = Next::kNothing;
    {
      const Locked locked{*this};
      conclude(letter);
      while (!stopped_ && count < owned.size() && (next = look()) == permitted && permit.count != 0) {
        std::unique_ptr<Handling> spare = reuse_or_make();
        next = Next::kNothing;
        if (!inbox_->start(spare->job, Reading::kCopy)) continue;
        spare->present(Handling::Phase::kOwned);
        spare->permit = permit.split_one();
        spare->keep_alive = shared_from_this();
        owned[count++] = spare.release();
      }
      if (next == Next::kDeadLetter) {
        inbox_->take_dead_letter(letter.job);
        letter.present(Handling::Phase::kDeadLetter);
        turn = run_turn(role);
        break;
      }
      if (next == Next::kNothing || refused) {
        turn = idle_turn(role);
        break;
      }
    }
    const std::size_t wanted = std::min<std::size_t>(owned.size() - count, concurrency());
    refused = !enter_gate(permit, next, static_cast<std::uint32_t>(std::max<std::size_t>(wanted, 1)));
    permitted = next;
  }
  context_->gate.leave(permit);
  return turn;
}

std::unique_ptr<Handling> Dispatcher::reuse_or_make() {
  if (spares_.empty()) return std::make_unique<Handling>(*this);
  std::unique_ptr<Handling> spare = std::move(spares_.back());
  spares_.pop_back();
  return spare;
}

void Dispatcher::recycle(std::unique_ptr<Handling> settled) {
  constexpr std::size_t kMostSpares = 256;
  if (spares_.size() == kMostSpares || settled->job.copy.capacity() > layout::kPageBytes) return;
  settled->phase = Handling::Phase::kIdle;
  settled->keep_alive.reset();
  spares_.push_back(std::move(settled));
}

std::unique_ptr<Handling> Dispatcher::defer(Handling& handling) {
  auto owned = std::make_unique<Handling>(*this);
  const Job& job = handling.job;
  const ByteView bytes = job.view().bytes();
  owned->job = {job.attempt, job.retry_count, job.flags, job.evictions};
  owned->job.copy.assign(bytes.begin(), bytes.end());
  owned->job.message = owned->job.copy.data();
  owned->present(Handling::Phase::kOwned);
  owned->permit = handling.permit.split_one();
  owned->keep_alive = shared_from_this();
  handling.phase = Handling::Phase::kDeferred;
  return owned;
}

tuowei2_code Dispatcher::settle(std::span<tuowei2_delivery* const> owned, std::span<const Verdict> verdicts) {
  tuowei2_code code = TUOWEI2_OK;
  Permit permit;
  {
    const Locked locked{*this};
    for (std::size_t i = 0; i < owned.size(); ++i) {
      Handling& handling = Handling::of(owned[i]);
      permit.absorb(handling.permit);
      if (ended_) {
        code = TUOWEI2_CLOSED;
        --abandoned_;
      } else if (!inbox_->finish(handling.job.attempt, verdicts.empty() ? Verdict{} : verdicts[i])) {
        code = TUOWEI2_LIMIT;
      }
      recycle(std::unique_ptr<Handling>{&handling});
    }
    if (inbox_->leaving() || stopped_) chores_ |= kRingProgress | kWakeWaiters;
    if (!stopped_ && (look() != Next::kNothing || inbox_->needs_room())) chores_ |= kWakeWaiters;
  }
  context_->gate.leave(permit);
  return code;
}

void Dispatcher::extend(const Job& job, Duration time) {
  const Locked locked{*this};
  inbox_->extend(job.attempt, time);
  if (inbox_->needs_room()) chores_ |= kWakeWaiters;
}

void Dispatcher::after_unlock(std::uint32_t chores) {
  if ((chores & (kWakeSupervisor | kRejoin)) != 0) link_.wake_supervisor();
  if ((chores & kWakeWaiters) != 0) wake();
  if ((chores & kRingProgress) != 0) ring_bell(progress_);
  if ((chores & kSummon) != 0) summon_();
  if ((chores & kRejoin) != 0) link_.tick_soon();
}

void Dispatcher::wake() {
  layout::ChannelHeader* const shared = header();
  if (shared == nullptr || layout::shared(shared->client_waiting).load() == 0) return;
  const std::uint32_t waiting = layout::shared(shared->client_waiting).exchange(0);
  if ((waiting & layout::kOnBell) != 0) ring_bell(shared->bell);
  if ((waiting & layout::kOnDescriptor) != 0) ring_doorbell();
}

void Dispatcher::ring_doorbell() const { os::ring_doorbell(doorbell_button_.get()); }

}  // namespace tuowei2::client
