// What a test saw happen, in one order that agrees with cause and effect. Nothing here comes from the
// product.
//
// The test chooses every number but `id`. Each names one thing for the whole history: a restarted process or
// instance gets a new one.
#pragma once

#include <chrono>
#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

namespace tuowei2::checker {

using Message = std::uint64_t;  // Carried in the payload.
using Run = std::uint64_t;      // One call of a handler.
using Group = std::uint32_t;    // Below 64.
using Groups = std::uint64_t;   // One bit for each.
using Instance = std::uint32_t;
using Process = std::uint32_t;
using Thread = std::uint32_t;

constexpr Groups only(Group group) { return Groups{1} << group; }

inline constexpr std::uint64_t kNoKey = 0;

enum class Level : std::uint8_t { kStored, kDurable, kHandled };
enum class Result : std::uint8_t { kAck, kRetry, kFatal };

/// Recorded before the call.
struct SendBegun {
  Message message;
  Process process;
  Thread thread;
  std::uint64_t key;
  Groups targets;
  Groups optional_targets;  // Those that may miss it: they drop, or come and go.
};

struct Accepted {
  Message message;
};

/// Reported as not sent, or as a duplicate: it must never be delivered.
struct Refused {
  Message message;
};

struct Confirmed {
  Message message;
  Level level;
  std::uint64_t id;
};

/// All that the thread has had accepted is stored.
struct Flushed {
  Thread thread;
};

struct Started {
  Run run;
  Message message;
  std::uint64_t id;
  Group group;
  Instance instance;
  Process process;
  std::uint32_t retry_count;
};

/// Recorded before the result is given to the library.
struct Ended {
  Run run;
  Result result;
};

/// At any time, also after the run has ended.
struct Superseded {
  Run run;
};

/// close() returned, so the instance's results are stored.
struct Closed {
  Instance instance;
};

/// At any time after the death: from the callback, or from a list at the end. It may repeat. A power cut may
/// undo a death, so one that lasts must be recorded again.
struct DeadLetter {
  Message message;
  std::uint64_t id;
  Group group;
};

// The rest are recorded before the test acts. A process may still record a little after its Killed.

struct Redriven {
  Message message;
  Group group;
};

struct Purged {
  Message message;
  Group group;
};

struct Killed {
  Process process;
};

/// Only for a stop that may outlast the eviction period, since it excuses some repeats.
struct Stopped {
  Process process;
};

struct Continued {
  Process process;
};

struct SupervisorKilled {};

/// Kills every process too.
struct PowerCut {};

/// Replaces the limits of a group, an instance or a process; 0 is no limit. Record a looser one before asking
/// for it, and a tighter one once it has taken hold.
struct Limit {
  enum class Scope : std::uint8_t { kGroup, kInstance, kProcess };
  Scope scope;
  std::uint32_t of;
  double rate;
  std::uint32_t burst;
  std::uint32_t concurrency;
};

using Happening =
    std::variant<SendBegun, Accepted, Refused, Confirmed, Flushed, Started, Ended, Superseded, Closed,
                 DeadLetter, Redriven, Purged, Killed, Stopped, Continued, SupervisorKilled, PowerCut, Limit>;

struct Event {
  std::chrono::nanoseconds time;  // On a steady clock. Only rates depend on it.
  Happening what;
};
static_assert(std::is_trivially_copyable_v<Event>, "real processes record events in a shared file");

using History = std::vector<Event>;

}  // namespace tuowei2::checker
