// What stands behind a tuowei2_delivery.
#pragma once

#include <memory>

#include "client/c_text.hpp"
#include "client/gate.hpp"
#include "client/inbox.hpp"
#include "client/outbox.hpp"

namespace tuowei2::client {

class Dispatcher;
struct Shift;

/// A thread that runs handlers reuses one for all its deliveries. An owned one is on the heap.
struct Handling : tuowei2_delivery {
  enum class Phase : std::uint8_t { kIdle, kInHandler, kDeferred, kDeadLetter, kOwned };

  explicit Handling(Dispatcher& from) : tuowei2_delivery{}, dispatcher{from} {}

  static Handling& of(const tuowei2_delivery* delivery) {
    return *static_cast<Handling*>(const_cast<tuowei2_delivery*>(delivery));
  }

  /// Shows `job` in the public fields, and forgets the delivery before it.
  void present(Phase now) {
    const MessageView message = job.view();
    id = message.id();
    timestamp_ns = message.header().timestamp_ns;
    event = bytes_of(message.event());
    key = bytes_of(message.key());
    payload = bytes_of(message.payload());
    retry_count = job.retry_count;
    redriven = (job.flags & layout::kRedriven) != 0 ? 1 : 0;
    phase = now;
    has_result = has_trace = has_headers = false;
  }

  /// What the handler returned, which counts unless it has set a result already.
  void take_returned(tuowei2_verdict returned) {
    if (!std::exchange(has_result, true)) verdict = {returned <= TUOWEI2_FATAL ? returned : TUOWEI2_RETRY};
  }

  Dispatcher& dispatcher;
  Shift* shift = nullptr;                  // If it is a library thread's.
  std::shared_ptr<Dispatcher> keep_alive;  // If owned.
  Phase phase = Phase::kIdle;
  Job job;
  Permit permit;

  Verdict verdict;
  bool has_result = false;  // `verdict` is the handler's, and any text of it is in `result_text`.
  bool has_trace = false;
  bool has_headers = false;
  std::string result_text;
  std::string trace_text;
  std::vector<tuowei2_header> header_pairs;
};

/// Marks this thread as one that runs callbacks for a Handling. A handler may poll, so they nest.
class HandlingScope {
 public:
  explicit HandlingScope(const Handling& handling)
      : handling_{handling}, outer_{std::exchange(innermost_, this)} {}
  HandlingScope(const HandlingScope&) = delete;
  HandlingScope& operator=(const HandlingScope&) = delete;
  ~HandlingScope() { innermost_ = outer_; }

  static const Handling* current() { return innermost_ != nullptr ? &innermost_->handling_ : nullptr; }

  static bool inside(const Dispatcher& dispatcher) {
    const HandlingScope* scope = innermost_;
    while (scope != nullptr && &scope->handling_.dispatcher != &dispatcher) scope = scope->outer_;
    return scope != nullptr;
  }

 private:
  static inline thread_local constinit const HandlingScope* innermost_ = nullptr;

  const Handling& handling_;
  const HandlingScope* outer_;
};

/// The trace id of the delivery that this thread is handling, if any.
inline RawTrace inherited_trace() {
  const Handling* handling = HandlingScope::current();
  if (handling == nullptr) return {};
  return {handling->job.view().raw_trace_id(), handling->job.view().has(layout::kBinaryTrace)};
}

}  // namespace tuowei2::client
