#include <array>

#include "core/group.hpp"
#include "core/hashing.hpp"
#include "model/limits.hpp"

namespace tuowei2::core {

void Group::begin_results(Instance& instance) {
  gate_.refill(context_.now.steady, unstarted_);
  instance.gate.refill(context_.now.steady, instance.unstarted);
  wants_turn_ = true;
}

void Group::end_results(Instance& instance) { flush_acks(instance); }

/// Null for a delivery that has been taken back, whose start and hand-back mean nothing.
Flight* Group::flight_of(Instance& instance, const layout::Attempt& attempt) {
  if (attempt.ticket >= instance.flights.size()) return nullptr;
  Flight& flight = instance.flights[attempt.ticket];
  return flight.serial == attempt.serial && flight.state != Flight::State::kFree ? &flight : nullptr;
}

void Group::start(Instance& instance, Flight& flight) {
  const Duration timeout = *settings_.ack_timeout;
  flight.state = Flight::State::kRunning;
  flight.started = context_.now.steady;
  flight.deadline = timeout == kNoAckTimeout ? kNever : flight.started + timeout;
  ++instance.running;
}

void Group::count_starts(Instance& instance, std::size_t count) {
  instance.unstarted -= count;
  unstarted_ -= count;
  instance.started_lately = true;
  instance.suspect = false;
  counters_.delivered += count;
}

bool Group::on_start(Instance& instance, Flight& flight) {
  if (flight.state != Flight::State::kHandedOver || !flight.is_head) return false;
  if (flight.sample_weight != 0 && flight.retry_count == 0) [[unlikely]]
    counters_.delivery_delay.add(context_.now.steady - flight.started, flight.sample_weight);
  start(instance, flight);
  count_starts(instance, 1);
  if (context_.observer.follows_every_message) [[unlikely]]
    note(Step::kDelivered, flight.id, instance.name());
  return true;
}

void Group::free_flight(Instance& instance, Flight& flight) {
  flight.state = Flight::State::kFree;
  instance.tickets.give_back(instance.ticket_of(flight));
}

[[gnu::always_inline]] inline void Group::learn_handler_time(Instance& instance, const Flight& flight) {
  const Duration time = context_.now.steady - flight.started;
  instance.window.learn(time, instance.concurrency);
  if (flight.sample_weight != 0) [[unlikely]]
    counters_.handler_time.add(time, flight.sample_weight);
}

/// Its key moves on.
[[gnu::always_inline]] inline void Group::end_acked_flight(Instance& instance, Flight& flight) {
  if (flight.next != layout::kNoTicket) {
    instance.flights[flight.next].is_head = true;
  } else {
    --instance.heads;
    --busy_slots_;
    if (is_business_key(flight.key)) {
      KeyState* state = &keys_.at(flight.key_place);
      state->last_ticket = layout::kNoTicket;
      if (state->waiting == 0) [[likely]] {
        keys_.erase(*state);
      } else {
        schedule(*state);
      }
    }
  }
  free_flight(instance, flight);
}

void Group::on_ack(Instance& instance, Flight& flight, std::string_view reply) {
  --instance.running;
  learn_handler_time(instance, flight);
  note_ack(instance, flight, reply);
  end_acked_flight(instance, flight);
}

/// Most handlers start and ack between two looks at the ring. Unless someone watches them, they need no ack
/// window, and are counted together. Returns how many of `frames` were such.
[[gnu::noinline]] std::size_t Group::on_quick_handlers(Instance& instance,
                                                       std::span<const layout::BareFrame> frames) {
  if (context_.observer.follows_every_message || context_.waiters.has_latecomers() ||
      !ledger_.dead_keys.empty())
    return 0;
  std::array<MessageId, Sampler::kStride> ids;
  std::size_t count = 0;
  std::uint64_t bytes = 0;
  IdSet::Word unsettled{};
  for (const std::size_t most = std::min(ids.size(), frames.size() / 2); count < most; ++count) {
    const auto pair = frames.subspan(2 * count);
    __builtin_prefetch(pair.data() + 32);
    const layout::Attempt attempt = pair[0].echo();
    if (!pair[0].is(layout::kStart) || !pair[1].is(layout::kAck) || !pair[1].echoes(attempt)) break;
    Flight* flight = flight_of(instance, attempt);
    if (flight == nullptr || flight->state != Flight::State::kHandedOver || !flight->is_head ||
        flight->awaited || flight->sample_weight != 0)
      break;
    flight->prefetch_later();
    if (!unsettled.has(flight->id)) [[unlikely]] {
      unsettled = ledger_.unsettled.word_of(flight->id);
      if (!unsettled.has(flight->id)) break;
    }
    ids[count] = flight->id;
    bytes += flight->bytes;
    end_acked_flight(instance, *flight);
  }
  if (count == 0) return 0;
  count_starts(instance, count);
  instance.window.widen(count);
  auto& acks = std::get<change::Acked>(acks_);
  acks.ids.insert(acks.ids.end(), ids.begin(), ids.begin() + count);
  acks.bytes += bytes;
  return 2 * count;
}

std::size_t Group::on_bare_frames(Instance& instance, std::span<const layout::BareFrame> frames) {
  std::size_t count = 0;
  for (; count < frames.size(); ++count) {
    if (count + 1 < frames.size() && frames[count].is(layout::kStart) && frames[count + 1].is(layout::kAck)) {
      count += on_quick_handlers(instance, frames.subspan(count));
      if (count == frames.size()) break;
    }
    Flight* flight = flight_of(instance, frames[count].echo());
    if (flight == nullptr) break;
    if (frames[count].is(layout::kAck) && flight->state == Flight::State::kRunning) {
      on_ack(instance, *flight, {});
    } else if (!frames[count].is(layout::kStart) || !on_start(instance, *flight)) {
      break;
    }
  }
  return count;
}

[[gnu::always_inline]] inline void Group::note_ack(Instance& instance, const Flight& flight,
                                                   std::string_view reply) {
  // A seek or a pruning may have taken it while it ran.
  if (!ledger_.unsettled.contains(flight.id)) [[unlikely]] {
    claimed_ahead_.erase(flight.id);
    return;
  }
  auto& acks = std::get<change::Acked>(acks_);
  acks.ids.emplace_back(flight.id);
  acks.bytes += flight.bytes;
  if (ledger_.dead_key(flight.key) != nullptr) [[unlikely]] {
    context_.record(change::KeyMovedOn{id(), flight.key, flight.id});
  }
  if (flight.awaited || context_.waiters.has_latecomer(flight.id)) [[unlikely]] {
    flush_acks(instance);
    context_.waiters.on_outcome(flight.id, name(), layout::GroupOutcome::kAcked, reply);
  }
  if (context_.observer.follows_every_message) [[unlikely]]
    note(Step::kAcked, flight.id, instance.name());
}

void Group::flush_acks(const Instance& instance) {
  auto& acks = std::get<change::Acked>(acks_);
  if (acks.ids.empty()) return;
  acks.group = id();
  acks.time = context_.now.wall;
  acks.instance = instance.name();
  context_.record(acks_);
  counters_.acked += acks.ids.size();
  if (!claimed_ahead_.empty()) {
    for (const MessageId acked : acks.ids) claimed_ahead_.erase(acked);
  }
  acks.ids.clear();
  acks.bytes = 0;
}

bool Group::on_report(Instance& instance, const Report& report) {
  Flight* flight = flight_of(instance, report.attempt);
  if (flight == nullptr) return true;
  if (report.kind == layout::kStart) return on_start(instance, *flight);
  if (flight->state == Flight::State::kHandedOver) return false;
  if (report.kind == layout::kAck && flight->state == Flight::State::kRunning) {
    on_ack(instance, *flight, report.text);
    return true;
  }
  flush_acks(instance);
  if (flight->state == Flight::State::kSuperseded) {
    if (report.kind != layout::kExtend) on_superseded_result(instance, *flight, report);
    return true;
  }
  const Duration time = std::min(report.time, kMaxDuration);
  if (report.kind == layout::kExtend) {
    if (flight->deadline != kNever) flight->deadline = context_.now.steady + std::max(time, Duration::zero());
    flight->timed_out = false;
  } else if (report.kind == layout::kHandBack) {
    --counters_.delivered;
    take_back(instance, *flight);
  } else {
    learn_handler_time(instance, *flight);
    const bool fatal = report.kind == layout::kFatal;
    const std::string_view usual = fatal ? "the handler gave up on it" : "the handler asked for a retry";
    fail(instance, *flight, fatal ? Failure::kFatal : Failure::kRetry,
         report.text.empty() ? usual : report.text, time);
  }
  return true;
}

void Group::on_superseded_result(Instance& instance, Flight& flight, const Report& report) {
  const Retry* retry = ledger_.retry_of(flight.id);
  if (report.kind == layout::kAck && retry != nullptr && !retry->handed_over) {
    note_ack(instance, flight, report.text);
    flush_acks(instance);
    if (KeyState* state = keys_.find(flight.key); state != nullptr) tidy(*state);
  }
  instance.port->mark_superseded(instance.ticket_of(flight), 0);
  free_flight(instance, flight);
  --instance.superseded;
  if (instance.standing != Instance::Standing::kSilent) --busy_slots_;
  if (instance.standing == Instance::Standing::kClogged) set_standing(instance, Instance::Standing::kLive);
}

bool Group::adopt(Instance& instance, const layout::Attempt& attempt) {
  if (attempt.ticket >= layout::kMaxTickets) return false;
  if (flight_of(instance, attempt) != nullptr) return true;
  if (attempt.ticket >= instance.flights.size()) instance.flights.resize(attempt.ticket + 1);
  Flight& flight = instance.flights[attempt.ticket];
  if (flight.state != Flight::State::kFree) return false;

  flush_acks(instance);
  instance.tickets.take(attempt.ticket);
  flight = {.id = attempt.id, .serial = attempt.serial};
  const Lookup found = ledger_.unsettled.contains(attempt.id) ? context_.store.fetch(attempt.id) : Lookup{};
  Retry* retry = ledger_.retry_of(attempt.id);
  bool stands = false;
  if (found.message != nullptr) {
    const MessageView message{*found.message};
    flight.key = key_of(message, context_.key_seed);
    flight.bytes = message.header().record_bytes;
    flight.awaited = message.has(layout::kWantsOutcomes);
    flight.retry_count = retry != nullptr ? retry->attempts : 0;
    flight.alone = retry != nullptr && retry->alone;
    const KeyState* state = keys_.find(flight.key);
    stands = instance.was_member && static_cast<std::uint16_t>(flight.retry_count) == attempt.retry_count &&
             attempt.id >= cursor_ && !claimed_ahead_.contains(attempt.id) &&
             (state == nullptr || !state->in_flight());
  }
  ++busy_slots_;
  if (!stands) {
    flight.state = Flight::State::kSuperseded;
    ++instance.superseded;
    instance.port->mark_superseded(attempt.ticket, attempt.serial);
    return true;
  }
  claimed_ahead_.insert(attempt.id);
  if (is_business_key(flight.key)) {
    KeyState& state = keys_[flight.key];
    flight.key_place = keys_.place_of(state);
    state.instance = instance.seat;
    state.last_ticket = attempt.ticket;
  }
  if (retry != nullptr) retry->handed_over = true;
  flight.is_head = true;
  ++instance.heads;
  start(instance, flight);
  return true;
}

}  // namespace tuowei2::core
