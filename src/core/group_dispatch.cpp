#include <array>

#include "core/group.hpp"
#include "core/hashing.hpp"

namespace tuowei2::core {

bool Group::take_turn(MessageId readable) {
  const Instant now = context_.now.steady;
  wants_turn_ = false;
  stalled_ = false;
  budget_ = kMessagesPerTurn;
  if (next_tick_ <= now) tick();
  sampler_.keep_time(now);

  gate_.refill(now, unstarted_);
  for (Instance* instance : placement_.live()) {
    instance->gate.refill(now, instance->unstarted);
    instance->ring_full = false;
  }
  for (; budget_ > kBudgetForDeliveries && !retry_timers_.empty() && retry_timers_.top().first <= now;
       --budget_) {
    KeyState* state = keys_.find(retry_timers_.top().second);
    retry_timers_.pop();
    if (state != nullptr) tidy(*state);
  }
  if (!unannounced_.empty()) announce_dead_letters();

  if (may_dispatch()) {
    serve(unplaced_, nullptr);
    for (Instance* instance : placement_.live()) serve(instance->ready, instance);
    advance_cursor(readable);
  }
  const bool moved_letters = !letter_jobs_.empty() && work_on_dead_letters();
  watch_backlog();
  watch_gates();
  plan_next_turn();
  return budget_ != kMessagesPerTurn || moved_letters;
}

void Group::plan_next_turn() {
  wants_turn_ = wants_turn_ || budget_ == 0;
  next_deadline_ = is_deserted() ? kNever : next_tick_;
  if (!retry_timers_.empty()) next_deadline_ = std::min(next_deadline_, retry_timers_.top().first);
  if (ledger_.unsettled.size() <= unstarted_ || !may_dispatch()) return;
  next_deadline_ = std::min(next_deadline_, gate_.opens_at(unstarted_));
  for (const Instance* instance : placement_.live()) {
    next_deadline_ = std::min(next_deadline_, instance->gate.opens_at(instance->unstarted));
  }
}

bool Group::may_dispatch() const {
  return has_live_instance() && awaited_.empty() && !definition().paused && !is_scanning() &&
         letter_jobs_.empty() && !is_full_of_dead_letters();
}

/// Whether the instance can take a message of a key that has none in flight. A free slot always gets one,
/// however many wait behind other keys.
[[gnu::always_inline]] inline bool Group::has_room(const Instance& instance) const {
  if (instance.recalling || instance.ring_full || !gate_.is_open() || !instance.gate.is_open()) return false;
  if (instance.suspect && (instance.unstarted > 0 || context_.now.steady < instance.passed_over_until))
    return false;
  if (slots_are_scarce_) return instance.has_free_slot() && busy_slots_ < *settings_.limits.concurrency;
  return instance.unstarted < instance.window.size() || instance.has_free_slot();
}

[[gnu::always_inline]] inline bool Group::any_has_room() const {
  return std::ranges::any_of(placement_.live(),
                             [&](const Instance* instance) { return has_room(*instance); });
}

[[gnu::always_inline]] inline bool Group::may_chain(const Instance& instance, const KeyState& state) const {
  return state.instance == instance.seat && instance.unstarted < instance.window.size() &&
         !(instance.has_had_slow_flight && instance.flights[state.last_ticket].slow);
}

[[gnu::always_inline]] inline Instance* Group::choose(KeyHash key, MessageView message) {
  if (is_business_key(key)) return placement_.owner(key, message.event());
  Instance* with_room =
      placement_.next_in_turn(message.event(), [&](const Instance& one) { return has_room(one); });
  if (with_room != nullptr) return with_room;
  return placement_.next_in_turn(message.event(), [](const Instance&) { return true; });
}

[[gnu::always_inline]] inline bool Group::hand_over(Instance& instance, MessageView message, KeyHash key,
                                                    KeyState& state) {
  const std::uint32_t place = instance.tickets.take();
  if (place >= instance.flights.size()) [[unlikely]] {
    if (place == Rota::kNone) return false;
    instance.flights.resize(instance.tickets.size());
  }
  const auto ticket = static_cast<std::uint16_t>(place);
  layout::DeliverFrame* frame = instance.port->deliver(message);
  if (frame == nullptr) [[unlikely]] {
    instance.tickets.give_back(ticket);
    return false;
  }

  Retry* retry = ledger_.retry_of(message.id());
  const std::uint32_t attempts = retry != nullptr ? retry->attempts : 0;
  const bool alone = retry != nullptr && retry->alone;
  const bool redriven = !ledger_.redriven.empty() && ledger_.redriven.contains(message.id());
  if (++instance.serial == 0) instance.serial = 1;
  *frame = {ticket, state.last_ticket, instance.serial, instance.epoch};
  if (retry != nullptr || redriven) [[unlikely]] {
    frame->retry_count = attempts;
    frame->flags = (alone ? layout::kAlone : 0U) | (redriven ? layout::kRedriven : 0U);
  }

  Flight& flight = instance.flights[ticket];
  flight.prefetch_later();
  flight.id = message.id();
  flight.key = key;
  flight.bytes = message.header().record_bytes;
  flight.serial = instance.serial;
  flight.retry_count = attempts;
  flight.next = layout::kNoTicket;
  flight.state = Flight::State::kHandedOver;
  flight.is_head = !state.in_flight();
  flight.awaited = message.has(layout::kWantsOutcomes);
  flight.alone = alone;
  flight.slow = flight.timed_out = false;
  flight.sample_weight = sampler_.weigh_next();
  if (flight.sample_weight != 0) [[unlikely]]
    flight.started = context_.now.steady - (context_.now.wall - message.timestamp());
  if (state.in_flight()) {
    instance.flights[state.last_ticket].next = ticket;
  } else {
    ++instance.heads;
    ++busy_slots_;
  }
  if (is_business_key(key)) {
    flight.key_place = keys_.place_of(state);
    state.instance = instance.seat;
    state.last_ticket = ticket;
  }
  if (retry != nullptr) retry->handed_over = true;
  ++instance.unstarted;
  ++unstarted_;
  instance.gate.take();
  gate_.take();
  return true;
}

/// `roomy`, if any, is known to have room.
[[gnu::always_inline]] inline Group::Offer Group::offer(MessageView message, KeyHash key, KeyState& state,
                                                        Instance* owner, const Instance* roomy) {
  if (owner == nullptr) return Offer::kNoOwner;
  if (state.in_flight() && !may_chain(*owner, state)) return Offer::kKeyIsBusy;
  if (owner != roomy && !has_room(*owner)) return Offer::kOwnerIsFull;
  if (hand_over(*owner, message, key, state)) return Offer::kHandedOver;
  if (!owner->port->can_carry(message)) return Offer::kTooLarge;
  owner->ring_full = true;
  stalled_ = true;
  return Offer::kOwnerIsFull;
}

[[gnu::always_inline]] inline bool Group::must_wait(KeyHash key, MessageId id) {
  const Retry* retry = ledger_.retry_of(id);
  return (retry != nullptr && retry->due > context_.now.steady) || ledger_.holds(key);
}

[[gnu::always_inline]] inline bool Group::may_advance() const {
  return budget_ > 0 && any_has_room() && keys_.waiting_keys() <= *settings_.max_waiting_keys;
}

/// Hands over a message that the cursor has reached, or has it wait. Returns its owner if that has room for
/// more.
[[gnu::always_inline]] inline Instance* Group::take(MessageView message, KeyHash key, const Instance* roomy) {
  KeyState keyless;
  KeyState& state = is_business_key(key) ? keys_[key] : keyless;
  if (state.waiting != 0) [[unlikely]] {
    keys_.park(state, message.id());
    return nullptr;
  }
  if (!must_wait(key, message.id())) [[likely]] {
    Instance* owner = choose(key, message);
    if (offer(message, key, state, owner, roomy) == Offer::kHandedOver) [[likely]]
      return has_room(*owner) ? owner : nullptr;
  }
  KeyState& kept = keys_[key];
  keys_.park(kept, message.id());
  schedule(kept);
  return nullptr;
}

[[gnu::flatten, gnu::noinline]] void Group::find_keys(std::span<const layout::MessageHeader* const> messages,
                                                      bool are_cold, KeyHash* keys) {
  const std::uint64_t seed = context_.key_seed;
  for (const layout::MessageHeader* header : messages) {
    const MessageView message{*header};
    if (are_cold) {
      layout::prefetch_ahead<layout::Intent::kRead, 8192>(message.bytes().data() + header->record_bytes,
                                                          header->record_bytes);
    }
    *keys = key_of(message, seed);
    keys_.prefetch(*keys++);
  }
}

/// Finds the next few messages and their keys first, and only then takes them one by one: each hash would
/// otherwise wait for the message before it.
void Group::advance_cursor(MessageId readable) {
  constexpr std::size_t kRun = 64;
  std::array<MessageId, kRun> ids;
  std::array<const layout::MessageHeader*, kRun> messages;
  std::array<KeyHash, kRun> keys;
  while (may_advance()) {
    ids[0] = ledger_.unsettled.next(cursor_);
    if (ids[0] == 0) return;
    const Lookup first = ids[0] <= readable ? context_.store.find(ids[0]) : Lookup{};
    if (first.message == nullptr) [[unlikely]] {
      stalled_ = stalled_ || first.is_loading();
      if (first.is_loading()) return;
      skip_lost(ids[0], first.skip_to);
      --budget_;
      continue;
    }
    messages[0] = first.message;
    const auto later =
        std::span{ids}.subspan(1, ledger_.unsettled.list(ids[0] + 1, readable, std::span{ids}.subspan(1)));
    const std::size_t count = 1 + context_.store.find_at_hand(later, &messages[1]);
    // Messages that have had to wait are no longer in the cache, and nor are those that lie after them.
    const bool are_cold = readable - ids[0] > kMessagesPerTurn && ids[count - 1] - ids[0] < 2 * count;
    find_keys(std::span{messages}.first(count), are_cold, keys.data());
    std::size_t place = 0;
    for (const Instance* roomy = nullptr; place < count && (roomy != nullptr || may_advance()); ++place) {
      const bool is_claimed = !claimed_ahead_.empty() && claimed_ahead_.erase(ids[place]);
      if (!is_claimed) roomy = take(MessageView{*messages[place]}, keys[place], roomy);
    }
    if (place != 0) cursor_ = ids[place - 1] + 1;
    budget_ -= std::min<std::size_t>(budget_, place);
  }
}

/// Hands over the heads of the keys on `list`, oldest first, while there is room for them.
void Group::serve(ReadyList& list, const Instance* only_for) {
  for (; !list.empty() && budget_ > 0 && (only_for != nullptr ? has_room(*only_for) : any_has_room());
       --budget_) {
    const auto [id, key] = list.top();
    KeyState* state = keys_.find(key);
    if (state == nullptr || state->waiting == 0 || keys_.waiting(*state).listed != id) {
      list.pop();
      continue;
    }
    const bool is_owed = ledger_.unsettled.contains(id);
    const Lookup found = is_owed ? context_.store.find(id) : Lookup{.skip_to = id + 1};
    if (found.is_loading()) {
      stalled_ = true;
      return;
    }
    list.pop();
    if (found.message != nullptr) {
      serve_key(*state, MessageView{*found.message});
      continue;
    }
    if (is_owed) skip_lost(id, id + 1);
    keys_.unpark(*state);
    tidy(*state);
  }
}

void Group::serve_key(KeyState& state, MessageView message) {
  const KeyHash key = state.key;
  keys_.waiting(state).listed = 0;
  Instance* owner = choose(key, message);
  switch (offer(message, key, state, owner, nullptr)) {
    case Offer::kHandedOver:
      keys_.unpark(state);
      tidy(state);
      break;
    case Offer::kOwnerIsFull:
      list(owner->ready, state);
      break;
    case Offer::kKeyIsBusy:  // It is scheduled again when its last flight ends.
      break;
    case Offer::kNoOwner:  // It is scheduled again when membership changes.
      note(Step::kUnmatched, message.id(), {}, "it waits: no live instance has declared a pattern for it");
      break;
    case Offer::kTooLarge:  // Likewise.
      note(Step::kUnmatched, message.id(), owner->name(), kTooLargeToCarry);
      break;
  }
}

/// Puts a key that has waiting messages wherever it will next be noticed.
void Group::schedule(const KeyState& state) {
  const KeyHash key = state.key;
  Waiting& waiting = keys_.waiting(state);
  const MessageId head = waiting.ids.head();
  if (must_wait(key, head)) {
    waiting.listed = 0;
    if (!ledger_.holds(key)) retry_timers_.push(ledger_.retry_of(head)->due, key);
  } else if (waiting.listed != head) {
    list(is_business_key(key) && placement_.is_uniform() ? placement_.owner(key).ready : unplaced_, state);
  }
}

void Group::list(ReadyList& list, const KeyState& state) {
  Waiting& waiting = keys_.waiting(state);
  waiting.listed = waiting.ids.head();
  list.push(waiting.listed, state.key);
}

/// After a change to a key: schedules it, or forgets it if nothing is left of it.
void Group::tidy(KeyState& state) {
  if (state.waiting != 0) {
    schedule(state);
  } else if (!state.in_flight()) {
    keys_.erase(state);
  }
}

void Group::reschedule_all() {
  unplaced_.clear();
  retry_timers_.clear();
  for_each_instance([](Instance& instance) { instance.ready.clear(); });
  keys_.for_each([&](const KeyState& state) {
    if (state.waiting == 0) return;
    keys_.waiting(state).listed = 0;
    schedule(state);
  });
  wants_turn_ = true;
}

/// Only `journal repair` takes away a message that a group is owed.
void Group::skip_lost(MessageId id, MessageId end) {
  note(Step::kLost, id, {}, "the journal no longer has it");
  context_.record(change::Skipped{this->id(), context_.now.wall, id, end, 0});
}

}  // namespace tuowei2::core
