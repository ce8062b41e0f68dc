#pragma once

#include <unordered_map>

#include "core/ledger.hpp"
#include "core/ports.hpp"

namespace tuowei2::supervisor {

class SenderLink;

/// Carries each group's outcome to the senders that wait for `handled`.
class Outcomes final : public core::Waiters {
 public:
  Outcomes(const core::Ledger& ledger, core::Store& store) : ledger_{ledger}, store_{store} {}

  void add(MessageId id, SenderLink& sender);
  /// For a message that was stored earlier, and may have settled.
  void add_latecomer(MessageId id, SenderLink& sender);
  /// Ends the wait if no target group still has the message.
  void finish_if_settled(MessageId id);
  void remove(const SenderLink& sender);

  /// After a restart a message can settle before its sender is back to ask. Until this call, that is kept.
  void stop_keeping_unclaimed();
  /// Ends the waits for messages that groups have given up. Call once the ledger has that.
  void finish_abandoned();

  void on_outcome(MessageId id, std::string_view group, layout::GroupOutcome outcome,
                  std::string_view text) override;
  void on_abandon(std::string_view group, const IdSet& ids, MessageId end) override;

 private:
  struct Unclaimed {
    std::string group;
    layout::GroupOutcome outcome;
    std::string text;
  };

  /// A group that came by the message through a seek is none of the sender's business.
  bool was_target(MessageId id, std::string_view group) const;

  const core::Ledger& ledger_;
  core::Store& store_;
  std::unordered_multimap<MessageId, SenderLink*> waiting_;
  std::vector<MessageId> abandoned_;
  std::unordered_multimap<MessageId, Unclaimed> unclaimed_;
  std::size_t room_for_unclaimed_bytes_ = std::size_t{32} << 20;
};

}  // namespace tuowei2::supervisor
