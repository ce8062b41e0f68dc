// Judges a history against the product's guarantees, in time near to linear.
#pragma once

#include <iosfwd>
#include <string>

#include "checker/history.hpp"

namespace tuowei2::checker {

struct Rules {
  bool drained = true;        // The history runs until every backlog is empty.
  bool fsync_always = false;  // Whatever was confirmed or delivered is durable.
  Groups holding = 0;         // The groups with `on-dead: hold`.
  /// A real thread can lose its core between starting a handler and recording that, so this many starts may
  /// show in a later window than their own. The number of handler threads is enough.
  std::uint32_t late_starts = 0;
};

enum class Broken : std::uint8_t {
  kHistory,      // The test recorded something impossible.
  kLost,         // A message that had to survive was not settled.
  kStray,        // Delivered, but never sent, refused, or not for this group.
  kId,           // An id was reused, changed, or did not rise.
  kSenderOrder,  // One thread's messages got ids out of order.
  kKeyOrder,
  kOverlap,  // Two handlers ran on one key, or on one message, at once.
  kRepeat,
  kRetryCount,
  kEarlyConfirmation,  // `handled` before every group had settled it.
  kWrongDeadLetter,
  kRate,
  kConcurrency,
};

struct Violation {
  Broken rule;
  std::string text;
};

struct Verdict {
  std::vector<Violation> violations;  // The first few of each rule.
  std::uint64_t violation_count = 0;
  std::uint64_t messages = 0;
  std::uint64_t runs = 0;
  std::uint64_t excused_repeats = 0;  // Runs of a message that a handler had already settled.
  std::uint64_t excused_losses = 0;   // Accepted messages that went with their sender or the power.

  bool ok() const { return violation_count == 0; }
};

Verdict check(const History& history, const Rules& rules = {});

/// One line for each event: its position, its time, its kind and its fields in order.
std::string to_text(const History& history);

/// The counts, then one line for each violation.
std::ostream& operator<<(std::ostream& out, const Verdict& verdict);

}  // namespace tuowei2::checker
