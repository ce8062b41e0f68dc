// Follows each send that waits for more than `accepted` until it has reached its level.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "model/types.hpp"
#include "shm_layout/sender_frames.hpp"
#include "tuowei2/tuowei2.h"

namespace tuowei2::client {

struct GroupAnswer {
  std::string group;
  layout::GroupOutcome outcome;
  std::string text;  // The reply, or the reason.
};

/// One send. Its owner sets the first two fields, and the outbox the rest.
struct Tracked {
  tuowei2_level level = TUOWEI2_STORED;
  bool queue_when_done = false;  // For Receipts::take_done().

  bool done = false;
  tuowei2_code code = TUOWEI2_OK;
  std::string error;

  std::uint64_t position = 0;
  std::string raw_trace;
  bool binary_trace = false;
  layout::StoredFrame stored{};  // Its id is 0 until then.
  std::vector<GroupAnswer> answers;

  bool awaits_disk = false;
  bool awaits_outcomes = false;
};

/// Sends that were refused when nobody waited for them.
struct Refusals {
  std::size_t count = 0;
  tuowei2_code first_code = TUOWEI2_OK;
  std::string first_reason;
};

class Receipts {
 public:
  void track(Tracked& send, std::uint64_t position);
  /// Ends it, if it is not done, as TUOWEI2_OUTCOME_UNKNOWN. `cause` is such as "the time ran out".
  void abandon(Tracked& send, std::string_view cause);

  /// False if the frame makes no sense.
  [[nodiscard]] bool read(const layout::Frame& frame);
  void confirm_durable(MessageId id);

  /// The supervisor has changed, and knows nothing of who awaits the sends up to `position`.
  void resume(std::uint64_t position);
  /// The ids for which a kAwait is owed.
  std::vector<MessageId>& to_ask_again() { return to_ask_again_; }

  bool has_done() const { return !done_.empty(); }
  std::vector<Tracked*> take_done() { return std::exchange(done_, {}); }
  const Refusals& refusals() const { return refusals_; }
  Refusals take_refusals() { return std::exchange(refusals_, {}); }

 private:
  using ById = std::multimap<MessageId, Tracked*>;  // A duplicate shares the first send's id.

  Tracked* take_unstored(std::uint64_t position);
  void on_stored(const layout::StoredFrame& frame, std::string_view first_trace_id);
  void on_refused(const layout::RefusedFrame& frame, std::string_view reason);
  void on_outcome(const layout::OutcomeFrame& frame, std::string_view rest);
  void on_settled(MessageId id);
  void finish_if_reached(Tracked& send);

  std::map<std::uint64_t, Tracked*> unstored_;
  ById awaiting_disk_;
  ById awaiting_outcomes_;
  MessageId durable_id_ = 0;
  std::uint64_t resumed_at_ = 0;
  std::vector<MessageId> to_ask_again_;
  std::vector<Tracked*> done_;
  Refusals refusals_;
  std::uint64_t last_refused_ = 0;
};

}  // namespace tuowei2::client
