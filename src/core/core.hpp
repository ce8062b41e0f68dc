// The supervisor's decisions, as a deterministic state machine: time and inputs in, effects out through the
// ports.
#pragma once

#include "core/group.hpp"
#include "core/router.hpp"

namespace tuowei2::core {

struct Options {
  GroupSettings group_defaults = built_in_group_settings();
  std::vector<GroupConfig> groups;
  std::uint32_t max_dedup_ids = 1'000'000;
};

/// Where one message will go.
struct Routing {
  std::span<Group* const> targets;
  std::span<Group* const> dropping;  // Subscribed, but at their max-backlog.
};

struct Totals {
  std::uint64_t received = 0;
  std::uint64_t unrouted = 0;
  std::uint64_t duplicates = 0;
  GroupCounters former_temporary_groups;
};

/// A bound on what senders may have accepted before they see a blockage.
struct Outboxes {
  std::uint64_t count = 0;
  std::uint64_t ring_bytes = 0;  // Of the largest, as is the next.
  std::uint64_t spill_bytes = 0;
};

struct Joined {
  Group& group;
  Instance& instance;
  bool created_group;
};

class Core {
 public:
  /// `context.ledger` holds what was recovered.
  Core(Context& context, Options options);

  // A message is routed, then stored with its targets, then admitted.

  /// Throws Error if the event is not valid, or if its sender has ignored a blockage for too long. The answer
  /// lasts until the next call.
  [[gnu::always_inline]] const Routing& route(std::string_view event) {
    const Router::Route& subscribers = router_.route(event);
    routing_ = {subscribers, {}};
    for (const Group* group : subscribers) {
      if (group->is_full()) [[unlikely]]
        return route_around_full_groups(router_.last_event());
    }
    return routing_;
  }

  /// The id of the earlier message that this one repeats, or 0. Throws Error if it is new, and its sender has
  /// ignored a full dedup window for too long.
  MessageId find_original(MessageView message);

  /// True if report_admission() must follow. That is apart because it may read the journal.
  [[gnu::always_inline]] bool admit(MessageView stored) {
    for (Group* group : routing_.targets) group->add(stored);
    if (stored.header().dedup_bytes != 0) [[unlikely]]
      context_.ledger.dedup.remember(stored, context_.now);
    ++totals_.received;
    return routing_.targets.empty() || !routing_.dropping.empty() || context_.observer.follows_every_message;
  }
  void report_admission(MessageId id, bool awaited);

  const Routing& last_routing() const { return routing_; }
  const Router& router() const { return router_; }
  /// After a message that needed no report, more of its event may go the same way until they fill this much.
  std::uint64_t room_for_run() const {
    std::uint64_t bytes = ~std::uint64_t{0};
    for (const Group* group : routing_.targets) bytes = std::min(bytes, group->room_bytes());
    return bytes;
  }
  /// None of them has a dedup id.
  void admit(const MessageRun& run) {
    for (Group* group : routing_.targets) group->add(run);
    totals_.received += run.count;
  }

  /// Hands over what it can of the messages up to `readable`. True if it did anything.
  bool take_turn(MessageId readable);
  /// A read or a sync has finished, or a ring may have room.
  void wake_stalled();
  /// Moves seeks and prunings on. The journal must not be dropping segments. True if any got anywhere.
  bool scan();
  bool is_scanning() const;
  Instant next_deadline() const;

  /// Which sends must wait. Current as of the last turn.
  const std::vector<Blockage>& blockages() const { return blockages_; }
  /// Of their patterns, those that sends have met since. For when there is no room to tell senders of all.
  const std::set<std::string>& patterns_in_demand() const { return patterns_in_demand_; }
  /// Rises whenever either may have changed.
  std::uint64_t blockages_version() const { return blockages_version_; }
  Outboxes& outboxes() { return outboxes_; }

  /// Creates the group if need be. Throws Error to refuse.
  Joined join(InstancePort& port, ChannelId channel, Registration registration, bool resuming);
  /// Stops waiting for members from before the restart that will never return.
  void give_up_on_dead_members(const std::function<bool(ChannelId)>& is_alive);

  // Each of these throws Error to refuse.
  Group& group(std::string_view name);
  Group& create_group(const std::string& name, std::vector<std::string> patterns, StartPoint from,
                      bool temporary);
  void delete_group(Group& group);
  void redefine(Group& group, change::GroupDefined definition);
  /// The first id at or after `point`.
  MessageId resolve(StartPoint point);

  std::span<const std::unique_ptr<Group>> groups() const { return groups_; }
  const Totals& totals() const { return totals_; }
  const auto& events_seen() const { return router_.events_seen(); }

 private:
  Group* find_group(std::string_view name);
  Group& open_group(GroupLedger& ledger);
  void add_patterns(Group& group, std::span<const std::string> patterns);
  const Routing& route_around_full_groups(std::string_view event);
  void watch_late_send(std::string_view event);
  void rebuild_routes();
  void list_blockages();

  Context& context_;
  Options options_;
  std::vector<std::unique_ptr<Group>> groups_;
  Router router_;
  Routing routing_;
  std::vector<Group*> partitioned_;  // Behind routing_, when some group drops.
  Totals totals_;
  std::vector<Blockage> blockages_;
  std::set<std::string> patterns_in_demand_;
  std::uint64_t blockages_version_ = 0;
  Outboxes outboxes_;
  bool dedup_is_full_ = false;
  std::size_t dedup_full_at_ = 0;  // Its size then.
};

}  // namespace tuowei2::core
