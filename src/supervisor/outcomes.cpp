#include "supervisor/outcomes.hpp"

#include <ranges>

#include "supervisor/sender_link.hpp"

namespace tuowei2::supervisor {
namespace {

template <class Map>
auto values_at(Map& map, MessageId id) {
  const auto [first, last] = map.equal_range(id);
  return std::ranges::subrange{first, last};
}

}  // namespace

Original describe_original(MessageId id, const core::Routing& routing, const core::Core& core,
                           core::Store& store) {
  Original original;
  const Lookup found = store.fetch(id);
  if (found.message == nullptr) {
    for (const auto groups : {routing.targets, routing.dropping})
      original.targets.insert(original.targets.end(), groups.begin(), groups.end());
    return original;
  }
  const MessageView message{*found.message};
  original.trace_id = message.trace_id();
  for (const std::unique_ptr<core::Group>& group : core.groups()) {
    if (std::ranges::count(message.targets(), group->id()) != 0) original.targets.push_back(group.get());
  }
  return original;
}

void Outcomes::add(MessageId id, SenderLink& sender) {
  for (const auto& [same, kept] : values_at(unclaimed_, id))
    sender.send_outcome(id, kept.group, kept.outcome, kept.text);
  for (const auto& [same, known] : values_at(waiting_, id)) {
    if (known == &sender) return;
  }
  waiting_.emplace(id, &sender);
}

void Outcomes::add_latecomer(MessageId id, SenderLink& sender) {
  add(id, sender);
  // Or a repeat of a message that has failed for good would look like a success.
  for (const auto& [number, group] : ledger_.groups) {
    const auto letter = group.dead.find(id);
    if (letter == group.dead.end() || !was_target(id, group.definition.name)) continue;
    sender.send_outcome(id, group.definition.name, layout::GroupOutcome::kDead, letter->second.reason);
  }
  awaited_late_.insert(id);
  finish_if_settled(id);
}

void Outcomes::add_repeater(MessageId id, std::span<core::Group* const> targets, SenderLink& sender) {
  for (const core::Group* group : targets) {
    if (group->ledger().unsettled.contains(id) || group->ledger().dead.contains(id)) continue;
    const auto reply = replies_.find({id, group->name()});
    sender.send_outcome(id, group->name(), layout::GroupOutcome::kAcked,
                        reply != replies_.end() ? std::string_view{reply->second} : "");
  }
  add_latecomer(id, sender);
}

/// A request whose wait has run out is sent again with its dedup id, and still wants its answer.
void Outcomes::keep_reply(MessageId id, std::string_view group, std::string_view reply) {
  constexpr std::size_t kMostBytes = std::size_t{32} << 20;
  const Lookup found = store_.fetch(id);
  if (found.message == nullptr || found.message->dedup_bytes == 0) return;
  const auto bytes_of = [](const auto& entry) {
    return 2 * sizeof entry + entry.first.second.size() + entry.second.size();
  };
  const auto [kept, is_new] = replies_.try_emplace({id, std::string{group}}, reply);
  if (is_new) reply_bytes_ += bytes_of(*kept);
  for (; reply_bytes_ > kMostBytes; replies_.erase(replies_.begin()))
    reply_bytes_ -= bytes_of(*replies_.begin());
}

bool Outcomes::was_target(MessageId id, std::string_view group) const {
  const Lookup found = store_.fetch(id);
  return found.message != nullptr &&
         std::ranges::any_of(MessageView{*found.message}.targets(), [&](GroupId target) {
           const auto known = ledger_.groups.find(target);
           return known != ledger_.groups.end() && known->second.definition.name == group;
         });
}

void Outcomes::finish_if_settled(MessageId id) {
  if (std::ranges::any_of(ledger_.groups, [&](const auto& group) {
        return group.second.unsettled.contains(id) && was_target(id, group.second.definition.name);
      })) {
    return;
  }
  for (const auto& [same, sender] : values_at(waiting_, id)) sender->send_settled(id);
  waiting_.erase(id);
  awaited_late_.erase(id);
}

void Outcomes::remove(const SenderLink& sender) {
  std::erase_if(waiting_, [&](const auto& entry) { return entry.second == &sender; });
  std::erase_if(awaited_late_, [&](MessageId id) { return !waiting_.contains(id); });
}

void Outcomes::stop_keeping_unclaimed() {
  unclaimed_ = {};
  room_for_unclaimed_bytes_ = 0;
}

void Outcomes::on_outcome(MessageId id, std::string_view group, layout::GroupOutcome outcome,
                          std::string_view text) {
  if (outcome == layout::GroupOutcome::kAcked && !text.empty()) keep_reply(id, group, text);
  const auto senders = values_at(waiting_, id);
  if (senders.empty() && room_for_unclaimed_bytes_ == 0) return;
  if (outcome != layout::GroupOutcome::kDropped && !was_target(id, group)) return;
  for (const auto& [same, sender] : senders) sender->send_outcome(id, group, outcome, text);
  if (!senders.empty()) {
    if (outcome != layout::GroupOutcome::kDropped) finish_if_settled(id);
    return;
  }
  const std::size_t bytes = 2 * sizeof(Unclaimed) + group.size() + text.size();
  if (bytes > room_for_unclaimed_bytes_) return;
  room_for_unclaimed_bytes_ -= bytes;
  unclaimed_.emplace(id, Unclaimed{std::string{group}, outcome, std::string{text}});
}

void Outcomes::on_abandon(std::string_view group, const IdSet& ids, MessageId end) {
  for (const auto& [id, sender] : waiting_) {
    if (id >= end || !ids.contains(id) || !was_target(id, group)) continue;
    sender->send_outcome(id, group, layout::GroupOutcome::kDropped, {});
    abandoned_.push_back(id);
  }
}

void Outcomes::finish_abandoned() {
  for (const MessageId id : abandoned_) finish_if_settled(id);
  abandoned_.clear();
}

}  // namespace tuowei2::supervisor
