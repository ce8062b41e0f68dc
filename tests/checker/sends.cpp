// Judges ids, and decides which messages had to survive.
#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "checker/facts.hpp"

namespace tuowei2::checker {
namespace {

class SendChecker {
 public:
  explicit SendChecker(Facts& facts) : facts_{facts} {}

  void check() {
    for (; at_ < facts_.history.size(); ++at_) {
      std::visit([this](const auto& event) { see(event); }, facts_.history[at_].what);
    }
    check_ids();
    decide_survivors();
  }

 private:
  void see(const SendBegun& send) {
    if (!facts_.message_index.emplace(send.message, facts_.messages.size()).second) {
      return facts_.report(Broken::kHistory, at_, "message {} is sent twice", send.message);
    }
    facts_.messages.push_back({.send = send,
                               .begun_at = at_,
                               .sent_in_era = era_,
                               .last_seen_in_era = era_,
                               .highest_id_before = highest_id_});
  }

  void see(const Accepted& accepted) {
    if (MessageFacts* message = sent(accepted.message, Broken::kHistory)) {
      message->accepted = true;
      unflushed_[message->send.thread].push_back(accepted.message);
    }
  }

  void see(const Refused& refused) {
    if (MessageFacts* message = sent(refused.message, Broken::kHistory)) message->refused = true;
  }

  void see(const Flushed& flush) {
    for (const Message message : unflushed_[flush.thread]) see_stored(*facts_.find(message));
    unflushed_.erase(flush.thread);
  }

  void see(const Confirmed& confirmed) {
    if (MessageFacts* message = sent(confirmed.message, Broken::kHistory)) {
      see_id(*message, confirmed.id);
      message->must_survive |= confirmed.level == Level::kDurable;
    }
  }

  void see(const Started& start) { see_delivered(start.message, start.id, start.group); }
  void see(const DeadLetter& dead) { see_delivered(dead.message, dead.id, dead.group); }
  void see(const PowerCut&) { ++era_; }
  void see(const auto&) {}

  void see_delivered(Message number, std::uint64_t id, Group group) {
    MessageFacts* message = sent(number, Broken::kStray);
    if (message == nullptr) return;
    if (((message->send.targets | message->send.optional_targets) & only(group)) == 0) {
      facts_.report(Broken::kStray, at_, "message {} is not for group {}", number, group);
    }
    see_id(*message, id);
  }

  void see_id(MessageFacts& message, std::uint64_t id) {
    const Message number = message.send.message;
    if (id == 0 || id >= std::uint64_t{1} << 53) {
      facts_.report(Broken::kId, at_, "message {} has the id {}, which is out of range", number, id);
    } else if (message.id != 0 && message.id != id) {
      facts_.report(Broken::kId, at_, "message {} has the ids {} and {}", number, message.id, id);
    } else if (const Message owner = owners_.emplace(id, number).first->second; owner != number) {
      facts_.report(Broken::kId, at_, "messages {} and {} both have the id {}", owner, number, id);
    }
    if (message.id == 0) message.id = id;
    highest_id_ = std::max(highest_id_, id);
    see_stored(message);
  }

  void see_stored(MessageFacts& message) const {
    message.last_seen_in_era = era_;
    message.must_survive |= era_ == facts_.last_era || facts_.rules.fsync_always;
  }

  MessageFacts* sent(Message number, Broken otherwise) {
    MessageFacts* message = facts_.find(number);
    if (message == nullptr) facts_.report(otherwise, at_, "message {} was never sent", number);
    return message;
  }

  void check_ids() {
    std::unordered_map<Thread, std::uint64_t> last_ids;
    for (const MessageFacts& message : facts_.messages) {
      if (message.id == 0) continue;
      const Message number = message.send.message;
      const std::uint64_t last_id = std::exchange(last_ids[message.send.thread], message.id);
      if (message.refused) {
        facts_.report(Broken::kStray, message.begun_at, "message {} was refused, yet got an id", number);
      } else if (message.id < last_id) {
        facts_.report(Broken::kSenderOrder, message.begun_at,
                      "message {} got the id {}, after its thread's previous one got {}", number, message.id,
                      last_id);
      } else if (message.id < message.highest_id_before) {
        facts_.report(Broken::kId, message.begun_at, "message {} got the id {}, though {} was already in use",
                      number, message.id, message.highest_id_before);
      }
    }
  }

  /// Backwards, because a thread's messages are stored in order: one that survives vouches for those before.
  void decide_survivors() {
    std::unordered_set<Thread> vouched;
    for (MessageFacts& message : facts_.messages | std::views::reverse) {
      if (message.refused) {
        message.must_survive = false;
        continue;
      }
      const bool both_died = facts_.processes[message.send.process].killed_at != kNowhere &&
                             facts_.first_supervisor_kill != kNowhere;
      const bool power_lasted = message.sent_in_era == facts_.last_era;
      if (message.accepted) {
        message.must_survive |= vouched.contains(message.send.thread) || (power_lasted && !both_died);
        if (!message.must_survive && message.id == 0) ++facts_.verdict.excused_losses;
      }
      if (message.must_survive) vouched.insert(message.send.thread);
    }
  }

  Facts& facts_;
  Position at_ = 0;
  std::uint32_t era_ = 0;
  std::uint64_t highest_id_ = 0;
  std::unordered_map<std::uint64_t, Message> owners_;
  std::unordered_map<Thread, std::vector<Message>> unflushed_;
};

}  // namespace

void check_sends(Facts& facts) { SendChecker{facts}.check(); }

}  // namespace tuowei2::checker
