#include "core/group.hpp"
#include "model/limits.hpp"

namespace tuowei2::core {
namespace {

/// Asks fail() for the group's backoff.
constexpr Duration kUsualBackoff{-1};

}  // namespace

/// The flights behind `head` have not started, and now never will.
void Group::take_back_successors(Instance& instance, Flight& head) {
  if (head.next == layout::kNoTicket) return;
  std::vector<Flight*> chain;
  for (auto ticket = head.next; ticket != layout::kNoTicket; ticket = chain.back()->next) {
    chain.push_back(&instance.flights[ticket]);
  }
  KeyState& state = keys_[head.key];
  state.last_ticket = instance.ticket_of(head);
  head.next = layout::kNoTicket;
  for (; !chain.empty(); chain.pop_back()) return_to_key(instance, *chain.back(), state);
}

void Group::return_to_key(Instance& instance, Flight& flight, KeyState& state) {
  if (flight.state == Flight::State::kHandedOver) {
    --instance.unstarted;
    --unstarted_;
    instance.gate.refund();
    gate_.refund();
  } else {
    --instance.running;
  }
  if (Retry* retry = ledger_.retry_of(flight.id)) retry->handed_over = false;
  if (ledger_.unsettled.contains(flight.id)) {
    keys_.park(state, flight.id);
  } else {
    claimed_ahead_.erase(flight.id);
  }
  free_flight(instance, flight);
}

/// Ends all of a key's flights. Their messages, if still unsettled, wait again.
void Group::take_back(Instance& instance, Flight& head) {
  take_back_successors(instance, head);
  KeyState& state = keys_[head.key];
  state.last_ticket = layout::kNoTicket;
  return_to_key(instance, head, state);
  --instance.heads;
  --busy_slots_;
  tidy(state);
}

void Group::fail(Instance& instance, Flight& flight, Failure failure, std::string_view reason,
                 Duration delay) {
  reason = reason.substr(0, kMaxReasonBytes);
  const std::uint32_t attempts = std::min(flight.retry_count, kUnlimited - 1) + 1;
  // Any of the handlers that ran beside it may have caused a crash.
  const bool has_had_its_chances =
      attempts > *settings_.max_retry && (failure != Failure::kCrash || flight.alone);
  if (!ledger_.unsettled.contains(flight.id)) {
    // A seek has skipped it, or its pattern was removed.
  } else if (failure == Failure::kFatal || has_had_its_chances) {
    bury(flight, &instance, attempts, reason);
  } else {
    if (delay < Duration::zero()) delay = backoff(attempts);
    context_.record(change::Failed{id(), flight.id, context_.now.wall, instance.name(), attempts, delay,
                                   failure == Failure::kCrash, std::string{reason}});
    ++counters_.retried;
    note(Step::kRetry, flight.id, instance.name(), reason);
  }
  take_back(instance, flight);
}

void Group::supersede(Instance& instance, Flight& flight, std::string_view reason) {
  note(Step::kSuperseded, flight.id, instance.name(), reason);
  fail(instance, flight, Failure::kRetry, reason, kUsualBackoff);
  // The handler still runs, so it keeps the ticket that fail() has just freed.
  instance.tickets.take(instance.ticket_of(flight));
  flight.state = Flight::State::kSuperseded;
  ++instance.superseded;
  if (instance.standing != Instance::Standing::kSilent) ++busy_slots_;
  instance.port->mark_superseded(instance.ticket_of(flight), flight.serial);
}

Duration Group::backoff(std::uint32_t attempts) const {
  const Duration first = *settings_.backoff;
  const Duration cap = std::max<Duration>(first, std::chrono::seconds{60});
  Duration delay = first;
  for (std::uint32_t doubled = 1; doubled < std::min(attempts, 64U) && delay < cap; ++doubled) delay *= 2;
  return std::min(delay, cap);
}

/// Makes a dead letter. `instance` ran it last, if any did.
void Group::bury(const Flight& flight, const Instance* instance, std::uint32_t attempts,
                 std::string_view reason) {
  const bool keyed = is_business_key(flight.key);
  const std::string instance_name = instance != nullptr ? instance->name() : std::string{};
  context_.record(change::Died{id(), flight.id, context_.now.wall, instance_name, attempts, flight.bytes,
                               keyed ? flight.key : 0, keyed && settings_.on_dead == OnDead::kHold,
                               std::string{reason}});
  claimed_ahead_.erase(flight.id);
  ++counters_.dead;
  note(Step::kDead, flight.id, instance_name, reason);
  if (flight.awaited || context_.waiters.has_latecomer(flight.id))
    context_.waiters.on_outcome(flight.id, name(), layout::GroupOutcome::kDead, reason);
  if (instance != nullptr && instance->registration.wants_dead_letters) {
    unannounced_.emplace_back(flight.id, instance->channel);
  }
}

/// Each goes to the instance that ran it last or, if that has gone, to any that wants dead letters.
void Group::announce_dead_letters() {
  for (; !unannounced_.empty() && budget_ > kBudgetForDeliveries; unannounced_.pop_front(), --budget_) {
    const auto [message, channel] = unannounced_.front();
    const auto letter = ledger_.dead.find(message);
    if (letter == ledger_.dead.end()) continue;
    Instance* listener = nullptr;
    for (Instance* instance : placement_.live()) {
      if (instance->registration.wants_dead_letters &&
          (listener == nullptr || instance->channel == channel)) {
        listener = instance;
      }
    }
    if (listener == nullptr) return;
    const Lookup found = context_.store.find(message);
    if (found.skip_to != 0) continue;
    if (found.is_loading() ||
        !listener->port->announce_dead_letter(MessageView{*found.message}, letter->second.attempts,
                                              letter->second.reason)) {
      stalled_ = true;
      return;
    }
  }
  wants_turn_ = wants_turn_ || !unannounced_.empty();
}

}  // namespace tuowei2::core
