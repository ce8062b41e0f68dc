// Judges what each group did with its messages: order, overlap, repeats and the final drain.
#include <algorithm>
#include <bit>
#include <tuple>
#include <unordered_set>

#include "checker/facts.hpp"

namespace tuowei2::checker {
namespace {

/// One message in one group.
struct Delivery {
  const MessageFacts* message;
  Group group;
  std::size_t lane = 0;
  std::size_t place = 0;  // In `order_`.

  // From the whole history.
  bool appears = false;
  bool may_live_again = false;  // It is redriven, or the power is cut after its death.
  bool dies = false;            // Before it may live again.
  Position last_start = 0;      // Before it may live again.
  Position dead_at = kNowhere;  // The last report of it, unless it may have lived again since.

  // So far.
  const RunFacts* settled_by = nullptr;
  const RunFacts* failed_by = nullptr;
  Result result = Result::kAck;
  std::uint32_t settled_in_era = 0;
  bool result_stored = false;
  bool acked_beside_retry = false;  // By a run that was given up. That counts if the retry fails first.
  bool redriven = false;
  bool purged = false;
};

/// The deliveries that run one at a time: one key's in a group, or a keyless message alone. They are the
/// places from `next`, the first that is not settled, to `end`.
struct Lane {
  std::size_t next;
  std::size_t end;
  std::size_t started_to;  // One past the last place that has started.
  const RunFacts* running = nullptr;
  const RunFacts* last_run = nullptr;
};

class HandlingChecker {
 public:
  explicit HandlingChecker(Facts& facts) : facts_{facts} {}

  void check() {
    list_deliveries();
    look_ahead();
    form_lanes();
    for (; at_ < facts_.history.size(); ++at_) {
      std::visit([this](const auto& event) { see(event); }, facts_.history[at_].what);
    }
    check_end();
  }

 private:
  static Groups all_targets(const SendBegun& send) { return send.targets | send.optional_targets; }

  void list_deliveries() {
    for (const MessageFacts& message : facts_.messages) {
      first_delivery_.push_back(deliveries_.size());
      for (Groups left = all_targets(message.send); left != 0; left &= left - 1) {
        deliveries_.push_back({&message, static_cast<Group>(std::countr_zero(left))});
      }
    }
  }

  Delivery* find(Message number, Group group) {
    const auto found = facts_.message_index.find(number);
    if (found == facts_.message_index.end()) return nullptr;
    const Groups targets = all_targets(facts_.messages[found->second].send);
    if ((targets & only(group)) == 0) return nullptr;
    return &deliveries_[first_delivery_[found->second] + std::popcount(targets & (only(group) - 1))];
  }

  /// A death may be reported late, so a message that dies counts as settled from its last attempt on.
  void look_ahead() {
    for (Position at = 0; at < facts_.history.size(); ++at) {
      const Happening& what = facts_.history[at].what;
      if (const auto* start = std::get_if<Started>(&what)) {
        if (Delivery* delivery = find(start->message, start->group)) {
          delivery->appears = true;
          const RunFacts* run = facts_.run_started_at(at);
          if (!delivery->may_live_again && run != nullptr && !starts_late(*run)) delivery->last_start = at;
        }
      } else if (const auto* dead = std::get_if<DeadLetter>(&what)) {
        if (Delivery* delivery = find(dead->message, dead->group)) {
          delivery->appears = delivery->dies = true;
          delivery->dead_at = at;
        }
      } else if (const auto* redrive = std::get_if<Redriven>(&what)) {
        if (Delivery* delivery = find(redrive->message, redrive->group)) {
          delivery->may_live_again = delivery->dies = true;
          delivery->dead_at = kNowhere;
        }
      } else if (const auto* stop = std::get_if<Stopped>(&what)) {
        first_stops_.emplace(stop->process, at);
      } else if (std::holds_alternative<PowerCut>(what)) {
        for (Delivery& delivery : deliveries_) {
          delivery.may_live_again = delivery.dies;
          delivery.dead_at = kNowhere;
        }
      }
    }
  }

  /// A process can be stopped between starting a handler and recording that, and be superseded meanwhile.
  /// If it is then killed, it never gets to say so.
  bool starts_late(const RunFacts& run) const {
    const auto stop = first_stops_.find(run.start.process);
    return (run.superseded || !run.ended) && stop != first_stops_.end() && stop->second < run.started_at;
  }

  static bool owed(const Delivery& delivery) {
    return delivery.message->must_survive && (delivery.message->send.targets & only(delivery.group)) != 0;
  }

  void form_lanes() {
    for (Delivery& delivery : deliveries_) {
      if (delivery.appears || (owed(delivery) && delivery.message->id != 0)) order_.push_back(&delivery);
    }
    std::ranges::sort(order_, {}, [](const Delivery* delivery) {
      return std::tuple{delivery->group, delivery->message->send.key, delivery->message->id};
    });
    for (std::size_t place = 0; place < order_.size(); ++place) {
      Delivery& delivery = *order_[place];
      const std::uint64_t key = delivery.message->send.key;
      const bool same_lane = place > 0 && key != kNoKey && order_[place - 1]->message->send.key == key &&
                             order_[place - 1]->group == delivery.group;
      if (!same_lane) lanes_.push_back({.next = place, .end = place, .started_to = place});
      ++lanes_.back().end;
      delivery.lane = lanes_.size() - 1;
      delivery.place = place;
    }
  }

  bool holds(const Delivery& delivery) const { return (facts_.rules.holding & only(delivery.group)) != 0; }
  bool is_dead(const Delivery& delivery) const { return delivery.dies && at_ > delivery.last_start; }

  bool late_ack_stands(const Delivery& delivery) const {
    return delivery.acked_beside_retry && at_ > delivery.last_start;
  }

  bool lets_key_move_on(const Delivery& delivery) const {
    if (late_ack_stands(delivery)) return true;
    if (!delivery.message->must_survive && era_ > delivery.message->last_seen_in_era) return true;
    if (!holds(delivery)) return delivery.settled_by != nullptr || is_dead(delivery);
    return delivery.purged || (delivery.settled_by != nullptr && delivery.result == Result::kAck);
  }

  void advance(Lane& lane) const {
    while (lane.next < lane.end && lets_key_move_on(*order_[lane.next])) ++lane.next;
  }

  void see(const Started& start) {
    const RunFacts* run = facts_.run_started_at(at_);
    Delivery* delivery = find(start.message, start.group);
    if (run == nullptr || delivery == nullptr || starts_late(*run)) return;
    Lane& lane = lanes_[delivery->lane];

    if (lane.running != nullptr && lane.running->over_at >= at_) {
      facts_.report(Broken::kOverlap, at_, "{} starts on instance {} while message {} runs on instance {}",
                    name(*delivery), start.instance, lane.running->start.message,
                    lane.running->start.instance);
    }
    if (delivery->settled_by != nullptr) repeat(*delivery, lane);
    check_retry_count(*delivery, start);

    // A forced redrive is the operator's choice to break the order.
    if (!delivery->redriven || holds(*delivery)) {
      advance(lane);
      if (lane.next < delivery->place) {
        facts_.report(Broken::kKeyOrder, at_, "{} starts before {} has settled", name(*delivery),
                      name(*order_[lane.next]));
      }
    }
    lane.started_to = std::max(lane.started_to, delivery->place + 1);
    lane.running = facts_.given_up(*run) ? nullptr : run;
    lane.last_run = run;
  }

  /// Whether the result of `run` may never have reached the journal.
  bool in_doubt(const Delivery& delivery, const RunFacts& run) const {
    // The supervisor may ignore a late ack, however well it was delivered.
    if (facts_.given_up(run) && (!delivery.result_stored || delivery.dies)) return true;
    if (delivery.result_stored || closed_.contains(run.start.instance)) return false;
    return facts_.processes.at(run.start.process).killed_at < at_ || is_stopped_since(run);
  }

  bool is_stopped_since(const RunFacts& run) const {
    const auto stop = stopped_until_.find(run.start.process);
    return stop != stopped_until_.end() && stop->second > run.started_at;
  }

  void repeat(Delivery& delivery, Lane& lane) {
    const RunFacts& earlier = *delivery.settled_by;
    const bool overtaken = !delivery.redriven && lane.started_to > delivery.place + 1;
    // An instance runs a key's next message without asking. But its start follows the ack in one ring, so the
    // ack is lost only if the supervisor died too. Another instance gets the key only once the ack is stored.
    const bool ring_lost = facts_.first_supervisor_kill < at_ && lane.last_run != nullptr &&
                           lane.last_run->start.instance == earlier.start.instance;
    const bool may_be_lost = in_doubt(delivery, earlier) && (!overtaken || ring_lost);
    if (delivery.settled_in_era == era_ && !may_be_lost) {
      return facts_.report(Broken::kRepeat, at_, "{} runs again, though instance {} settled it at event {}",
                           name(delivery), earlier.start.instance, earlier.over_at);
    }
    ++facts_.verdict.excused_repeats;
    // A stopped instance brings its ack when it wakes.
    delivery.acked_beside_retry |= delivery.result == Result::kAck && delivery.settled_in_era == era_ &&
                                   is_stopped_since(earlier) &&
                                   facts_.processes.at(earlier.start.process).killed_at > at_;
    delivery.settled_by = nullptr;
    if (delivery.redriven && !holds(delivery)) return;
    // The results after a lost one are lost too.
    for (std::size_t place = delivery.place; place < lane.started_to; ++place) {
      order_[place]->settled_by = nullptr;
    }
    lane.next = std::min(lane.next, delivery.place);
    lane.started_to = delivery.place;
  }

  void check_retry_count(Delivery& delivery, const Started& start) {
    const RunFacts* failed = std::exchange(delivery.failed_by, nullptr);
    if (failed != nullptr && start.retry_count <= failed->start.retry_count && !in_doubt(delivery, *failed) &&
        delivery.settled_in_era == era_) {
      facts_.report(Broken::kRetryCount, at_, "{} failed with retry count {}, and runs again with {}",
                    name(delivery), failed->start.retry_count, start.retry_count);
    }
  }

  void see(const Ended& end) {
    const auto found = facts_.runs.find(end.run);
    if (found == facts_.runs.end()) return;
    const RunFacts& run = found->second;
    Delivery* delivery = find(run.start.message, run.start.group);
    if (delivery == nullptr || delivery->settled_by != nullptr) return;
    // Of a run that was given up, only an ack can count, and only while no retry is under way.
    if (facts_.given_up(run)) {
      const RunFacts* retry = lanes_[delivery->lane].running;
      const bool retrying = retry != nullptr && retry->start.message == run.start.message;
      delivery->acked_beside_retry |= end.result == Result::kAck && retrying;
      if (end.result != Result::kAck || retrying) return;
    }
    (end.result == Result::kRetry ? delivery->failed_by : delivery->settled_by) = &run;
    delivery->result = end.result;
    delivery->settled_in_era = era_;
    delivery->result_stored = false;
  }

  void see(const Confirmed& confirmed) {
    const MessageFacts* message = facts_.find(confirmed.message);
    if (message == nullptr || confirmed.level != Level::kHandled) return;
    for (Groups left = message->send.targets; left != 0; left &= left - 1) {
      Delivery& delivery = *find(confirmed.message, static_cast<Group>(std::countr_zero(left)));
      if (delivery.redriven) continue;
      if (delivery.settled_by == nullptr && !is_dead(delivery) && !late_ack_stands(delivery)) {
        facts_.report(Broken::kEarlyConfirmation, at_, "{} is called handled before it settled",
                      name(delivery));
      }
      delivery.result_stored = true;
    }
  }

  void see(const Redriven& redrive) {
    if (Delivery* delivery = find(redrive.message, redrive.group)) {
      delivery->redriven = true;
      delivery->acked_beside_retry |= delivery->settled_by != nullptr && delivery->result == Result::kAck &&
                                      facts_.given_up(*delivery->settled_by);
      delivery->settled_by = delivery->failed_by = nullptr;
    }
  }

  void see(const Purged& purge) {
    if (Delivery* delivery = find(purge.message, purge.group)) delivery->purged = true;
  }

  void see(const Closed& close) { closed_.insert(close.instance); }
  void see(const Stopped& stop) { stopped_until_[stop.process] = kNowhere; }
  void see(const Continued& wake) { stopped_until_[wake.process] = at_; }
  void see(const PowerCut&) { ++era_; }
  void see(const auto&) {}

  void check_end() {
    for (Lane& lane : lanes_) advance(lane);
    for (const Delivery& delivery : deliveries_) {
      const bool acked = delivery.settled_by != nullptr && delivery.result == Result::kAck;
      if (delivery.dead_at != kNowhere) {
        if (acked && delivery.settled_in_era == era_ && !delivery.redriven &&
            !in_doubt(delivery, *delivery.settled_by)) {
          facts_.report(Broken::kWrongDeadLetter, delivery.dead_at, "{} was acked, yet is a dead letter",
                        name(delivery));
        }
      } else if (facts_.rules.drained && owed(delivery) && !acked && !delivery.purged &&
                 !late_ack_stands(delivery) && !waits_behind_dead_letter(delivery)) {
        facts_.report(Broken::kLost, delivery.message->begun_at, "{} is neither acked nor a dead letter",
                      name(delivery));
      }
    }
  }

  bool is_held(const Delivery& delivery) const {
    return holds(delivery) && delivery.dead_at != kNowhere && !delivery.purged;
  }

  bool waits_behind_dead_letter(const Delivery& delivery) const {
    const auto lane_of = [](const Delivery* each) { return std::pair{each->group, each->message->send.key}; };
    const auto first = std::ranges::lower_bound(order_, lane_of(&delivery), {}, lane_of);
    if (delivery.message->send.key == kNoKey || first == order_.end() ||
        lane_of(*first) != lane_of(&delivery)) {
      return false;
    }
    const Lane& lane = lanes_[(*first)->lane];
    return lane.next < lane.end && is_held(*order_[lane.next]);
  }

  static std::string name(const Delivery& delivery) {
    const MessageFacts& message = *delivery.message;
    return fmt::format("message {} (id {}, key {}, group {})", message.send.message, message.id,
                       message.send.key, delivery.group);
  }

  Facts& facts_;
  Position at_ = 0;
  std::uint32_t era_ = 0;
  std::vector<Delivery> deliveries_;
  std::vector<std::size_t> first_delivery_;  // For each message.
  std::vector<Delivery*> order_;             // By group, key and id.
  std::vector<Lane> lanes_;
  std::unordered_set<Instance> closed_;
  std::unordered_map<Process, Position> first_stops_;
  std::unordered_map<Process, Position> stopped_until_;
};

}  // namespace

void check_handling(Facts& facts) { HandlingChecker{facts}.check(); }

}  // namespace tuowei2::checker
