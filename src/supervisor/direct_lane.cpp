#include "supervisor/direct_lane.hpp"

#include <fmt/core.h>

#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {
namespace {

constexpr std::chrono::seconds kReviewPeriod{1};

using Events = std::set<std::string, std::less<>>;

/// Null if there is none.
const std::string* first_match(std::string_view pattern, const Events& events) {
  const std::string_view prefix = pattern.substr(0, pattern.find_first_of("*>"));
  for (auto event = events.lower_bound(prefix); event != events.end() && event->starts_with(prefix);
       ++event) {
    if (matches(pattern, *event)) return &*event;
  }
  return nullptr;
}

/// An event of `others` that the pattern matches, if it matches none of `own`.
const std::string* stray_match(std::string_view pattern, const Events& own, const Events& others) {
  const std::string* event = first_match(pattern, others);
  return event != nullptr && first_match(pattern, own) == nullptr ? event : nullptr;
}

bool belong_together(const DirectMember& one, const DirectMember& other) {
  if (one.end().publishes() == other.end().publishes()) return false;
  return one.end().publishes() ? matches_any(other.patterns(), one.end().event)
                               : matches_any(one.patterns(), other.end().event);
}

std::uint64_t peek(const std::uint64_t& word) { return layout::shared(word).load(std::memory_order_relaxed); }

}  // namespace

void DirectLane::join(DirectMember& member) {
  if (members_.contains(member.end().id)) {
    throw Error{TUOWEI2_NAME_IN_USE, fmt::format("the id of {} is in use", control::describe(member.end()))};
  }
  for (const auto& [id, other] : members_) {
    if (!belong_together(member, *other)) continue;
    if (other->is_swamped()) {
      log_.warn(fmt::format("{} will not meet {}: it has left too many introductions unread",
                            control::describe(other->end()), control::describe(member.end())));
      continue;
    }
    DirectMember::introduce(member, *other);
    flush(*other);
  }
  members_.emplace(member.end().id, &member);
  member.tell(control::DirectAttached{});
  flush(member);
  if (next_review_ == kNever) next_review_ = Instant{};
}

void DirectLane::leave(const DirectMember& member) { members_.erase(member.end().id); }

void DirectLane::flush(DirectMember& member) {
  try {
    member.flush();
  } catch (const Error& failure) {
    // As when too many descriptors are in flight. The next review tries again.
    log_.warn(fmt::format("{} must wait for its peers: {}", control::describe(member.end()), failure.what()));
  }
}

void DirectLane::review(Instant now) {
  // The first one waits too, for clients that start or come back together.
  if (std::exchange(next_review_, members_.empty() ? kNever : now + kReviewPeriod) == Instant{}) return;

  const std::set<std::string> earlier = std::exchange(warnings_, {});
  const auto is_new = [&](const std::string& warning) {
    const bool fresh = warnings_.insert(warning).second && !earlier.contains(warning);
    if (fresh) log_.warn(warning);
    return fresh;
  };
  const Events& managed = managed_.events_seen();
  Events direct;
  for (const auto& [id, member] : members_) {
    if (member->end().publishes()) direct.insert(member->end().event);
  }

  for (const auto& [id, member] : members_) {
    for (const std::string& pattern : member->patterns()) {
      const std::string* event = stray_match(pattern, direct, managed);
      if (event == nullptr) continue;
      const std::string warning = fmt::format(
          "pattern {} of {} matches no direct publisher, but {} is sent on the managed lane: the lanes are "
          "separate, so subscribe there or publish it direct",
          in_quotes(pattern), control::describe(member->end()), in_quotes(*event));
      if (is_new(warning) && !member->is_swamped()) member->tell(control::DirectWarning{warning});
    }
    flush(*member);
  }

  if (managed.size() >= core::Router::kMaxEventsSeen) return;  // A match may be among the rest.
  for (const auto& group : managed_.groups()) {
    for (const std::string& pattern : group->definition().patterns) {
      const std::string* event = stray_match(pattern, managed, direct);
      if (event == nullptr) continue;
      is_new(fmt::format(
          "pattern {} of group {} has matched no managed message since the supervisor started, but {} is "
          "published on the direct lane: the lanes are separate, so subscribe direct to get it",
          in_quotes(pattern), in_quotes(group->name()), in_quotes(*event)));
    }
  }
}

void DirectLane::complete(Snapshot& snapshot) const {
  snapshot.warnings.insert(snapshot.warnings.end(), warnings_.begin(), warnings_.end());
  for (const auto& [id, member] : members_) {
    const control::DirectEnd& end = member->end();
    if (end.publishes()) {
      const layout::DirectRingHeader& ring = member->ring();
      const auto seated = std::ranges::count_if(layout::used_entries(ring),
                                                [](const auto& seat) { return peek(seat.pair) != 0; });
      snapshot.direct_publishers.push_back({id, end.name, end.pid, end.event, end.ring_bytes, peek(ring.sent),
                                            static_cast<std::uint32_t>(seated)});
      continue;
    }
    DirectSubscriberSnapshot subscriber{
        id, end.name, end.pid, member->patterns(), end.skips, layout::is_asleep(peek(member->desk().sleeps))};
    for (const layout::DirectCursor& cursor : layout::used_entries(member->desk())) {
      const auto publisher = members_.find(peek(cursor.publisher));
      if (peek(cursor.pair) == 0 || publisher == members_.end() || !publisher->second->end().publishes())
        continue;
      const layout::DirectRingHeader& ring = publisher->second->ring();
      std::uint64_t next = peek(cursor.next_sequence);
      // One that has never polled is still where it was seated.
      if (const auto* seat = next == 0 ? layout::find_entry(ring, peek(cursor.pair)) : nullptr) {
        next = peek(seat->start_sequence);
      }
      const std::uint64_t after_last = peek(ring.sent) + 1;
      subscriber.streams.push_back(
          {publisher->first, next != 0 && after_last > next ? after_last - next : 0, peek(cursor.missed)});
    }
    snapshot.direct_subscribers.push_back(std::move(subscriber));
  }
  std::ranges::sort(snapshot.direct_publishers, {}, &DirectPublisherSnapshot::event);
  std::ranges::sort(snapshot.direct_subscribers, {}, &DirectSubscriberSnapshot::name);
}

}  // namespace tuowei2::supervisor
