// Joining the direct lane. Each publisher and subscriber has its own connection, which carries one
// DirectAttach. The supervisor answers with an introduction to each peer that it knows, then DirectAttached,
// and from then on with further introductions and warnings.
#pragma once

#include <string>
#include <vector>

#include "shm_layout/direct.hpp"

namespace tuowei2::control {

/// Ids stay exact in JSON.
inline constexpr std::uint64_t kDirectIdLimit = std::uint64_t{1} << 53;

/// A publisher or a subscriber.
struct DirectEnd {
  std::uint64_t id = 0;  // Random, and the same with every supervisor.
  std::string name;
  std::uint32_t pid = 0;  // Filled in by the supervisor, only to show.
  std::string event;      // A publisher's. Empty for a subscriber.
  std::uint64_t ring_bytes = 0;
  bool skips = false;

  bool publishes() const { return !event.empty(); }
  /// The size of its memfd.
  std::size_t memory_bytes() const {
    return publishes() ? layout::kDirectDataOffset + ring_bytes : sizeof(layout::DirectDesk);
  }
};

/// Descriptors, in this order: the client's own pidfd; its ring or desk.
struct DirectAttach {
  std::uint64_t client = 0;
  DirectEnd end;
  std::vector<std::string> patterns;  // A subscriber's.
  bool resuming = false;
};

/// Descriptors, in this order: one end of a socket pair, whose other end the peer gets; the peer's pidfd; its
/// ring or desk. The socket is the doorbell both ways, and its hang-up ends the pair. A new supervisor
/// introduces everyone again, and two who are still paired ignore that.
struct DirectIntroduction {
  std::uint64_t pair = 0;
  DirectEnd peer;
};

struct DirectAttached {};

struct DirectWarning {
  std::string text;
};

// Each throws an Error that names the cause.
void check(const DirectEnd& end);
void check(const DirectAttach& request);

/// Printable: `direct subscriber "recorder" (pid 4711)`.
std::string describe(const DirectEnd& end);

}  // namespace tuowei2::control
