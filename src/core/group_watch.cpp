#include "core/group.hpp"
#include "core/hashing.hpp"

namespace tuowei2::core {

/// No handler has started since the last turn, and none can before the next.
bool Group::is_quiet() const {
  return unstarted_ == 0 && awaited_.empty() && counters_.delivered == starts_watched_;
}

Instant Group::quiet_since() const {
  return std::min(is_quiet() ? quiet_since_ : kNever, context_.now.steady);
}

void Group::watch_gates() {
  const Instant now = context_.now.steady;
  quiet_since_ = is_quiet() ? quiet_since() : kNever;
  starts_watched_ = counters_.delivered;
  if (gated_since_ != kNever) counters_.gated += now - gated_since_;
  std::size_t running = 0;
  bool is_shut = !gate_.is_open() || (slots_are_scarce_ && busy_slots_ >= *settings_.limits.concurrency);
  for (const Instance* instance : placement_.live()) {
    running += instance->running;
    is_shut = is_shut || !instance->gate.is_open() ||
              instance->running + instance->superseded >= instance->concurrency;
  }
  const bool any_waits = ledger_.unsettled.size() > running + ledger_.retries.size();
  gated_since_ = is_shut && any_waits && may_dispatch() ? now : kNever;
}

GroupCounters Group::counters() {
  GroupCounters counters = counters_;
  // A start that is handed back is taken off again.
  counters.delivered = delivered_shown_ = std::max(delivered_shown_, counters.delivered);
  if (gated_since_ != kNever) counters.gated += context_.now.steady - gated_since_;
  return counters;
}

void Group::count_waiting(GroupSnapshot& state) {
  // The first of a key's parked messages waits for no other, unless the key is in flight.
  std::uint64_t sequenced = keys_.parked() - keys_.waiting_keys();
  std::uint64_t running = 0;
  for_each_instance([&](const Instance& instance) {
    running += instance.running;
    sequenced += instance.running + instance.unstarted - instance.heads;
    if (keys_.waiting_keys() == 0) return;
    for (const Flight& flight : instance.flights) {
      if (!flight.is_head || flight.state == Flight::State::kFree ||
          flight.state == Flight::State::kSuperseded)
        continue;
      const KeyState* entry = keys_.find(flight.key);
      sequenced += entry != nullptr && entry->waiting != 0 ? 1 : 0;
    }
  });
  // A seek may have skipped messages that still run.
  const std::uint64_t waiting = state.backlog - std::min(state.backlog, running);
  state.behind_key = std::min(sequenced, waiting);
  state.at_gate = waiting - state.behind_key;
}

void Group::locate(std::span<MessageTrace> messages) {
  std::vector<MessageTrace*> unsettled;
  for (MessageTrace& message : messages) {
    const auto letter = ledger_.dead.find(message.id);
    if (letter == ledger_.dead.end() && !ledger_.unsettled.contains(message.id)) continue;
    GroupTrace& out = message.group(id());
    out.name = name();
    if (letter == ledger_.dead.end()) {
      unsettled.push_back(&message);
      continue;
    }
    const change::Died& died = letter->second;
    out = {id(), name(), "dead", died.attempts, died.instance, died.time, died.reason, std::move(out.steps)};
  }
  if (!unsettled.empty()) locate_unsettled(unsettled);
}

void Group::locate_unsettled(std::span<MessageTrace* const> messages) {
  FlatMap<MessageId, std::pair<const Flight*, const Instance*>> flights;
  FlatMap<KeyHash, MessageId> heads;
  for_each_instance([&](const Instance& instance) {
    for (const Flight& flight : instance.flights) {
      if (flight.state != Flight::State::kHandedOver && flight.state != Flight::State::kRunning) continue;
      flights[flight.id] = {&flight, &instance};
      if (flight.is_head) heads[flight.key] = flight.id;
    }
  });
  const auto head_of = [&](const MessageTrace& message) -> MessageId {
    if (message.key.empty()) return message.id;
    const KeyHash key = business_key(message.key, context_.key_seed);
    if (const auto head = heads.find(key); head != heads.end()) return head->second;
    const KeyState* entry = keys_.find(key);
    return entry != nullptr && entry->waiting != 0 ? keys_.waiting(*entry).ids.head() : message.id;
  };
  std::string held_back;
  for (const std::string& reason : snapshot().held_back_by)
    held_back += (held_back.empty() ? "" : "; ") + reason;

  const Now now = context_.now;
  for (MessageTrace* message : messages) {
    GroupTrace& out = message->group(id());
    const Retry* retry = ledger_.retry_of(message->id);
    const auto [flight, owner] = flights[message->id];
    out.state = retry != nullptr ? "retrying" : "pending";
    out.attempts = retry != nullptr ? retry->attempts : 0;
    if (owner != nullptr) out.instance = owner->name();
    if (flight != nullptr && flight->state == Flight::State::kRunning) {
      out.state = "delivering";
      ++out.attempts;
      out.since = now.wall - (now.steady - flight->started);
      out.reason =
          flight->timed_out ? "its handler is running, past the ack window" : "its handler is running";
    } else if (retry != nullptr && retry->due > now.steady) {
      out.due = now.wall + (retry->due - now.steady);
    } else if (const MessageId head = head_of(*message); head < message->id) {
      out.reason = "it waits behind message " + std::to_string(head) + " of its key";
    } else {
      out.reason = held_back.empty() ? "it waits for its turn" : "the group is held back: " + held_back;
    }
  }
}

}  // namespace tuowei2::core
