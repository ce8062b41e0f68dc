// The direct lane's shared bytes. A publisher has one memfd, its ring; a subscriber has one, its desk. Each
// maps its own and then seals it against further writers, so every byte has one process that can write it.
//
// The supervisor gives each publisher and subscriber that it introduces a random `pair` number, by which each
// finds its entry in the other's table.
#pragma once

#include <algorithm>
#include <array>

#include "frame.hpp"  // Beside this file also where the public headers are installed.

namespace tuowei2::layout {

inline constexpr std::uint64_t kDirectRingMagic = 0x474e'4952'3257'5554;  // "TUW2RING"
inline constexpr std::uint64_t kDirectDeskMagic = 0x4b53'4544'3257'5554;  // "TUW2DESK"

/// Subscribers of one publisher, and publishers of one subscriber.
inline constexpr std::size_t kMaxDirectPeers = 4096;

/// Also the largest page size of any supported processor.
inline constexpr std::size_t kMinDirectRingBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxDirectRingBytes = std::size_t{1} << 30;

// order[nap]: a side about to sleep makes its `sleeps` word a new odd number, with a full fence, and looks
// for work once more. The other side publishes or releases, then reads that word with no fence, and rings if
// it is odd and new. Its store may still be buffered while it reads, so that both miss each other. The first
// sleep is therefore a short nap, after which the sleeper looks again. See tests/direct/wake.pml.
constexpr bool is_asleep(std::uint64_t sleeps) { return sleeps % 2 == 1; }

/// Where a subscriber starts.
struct DirectSeat {
  std::uint64_t pair;  // 0 while the entry is free. Written last.
  std::uint64_t subscriber;
  std::uint64_t start_bytes;
  std::uint64_t start_sequence;
};
static_assert(sizeof(DirectSeat) == 32);

/// All written by the publisher. The frames follow at kDirectDataOffset. A frame's `kind` is the low half of
/// its sequence number, and after the last frame stands a header of size 0 with the next number.
struct DirectRingHeader {
  std::uint64_t magic;
  std::uint32_t layout_version;
  std::uint32_t event_bytes;
  std::uint64_t publisher;
  std::uint64_t capacity_bytes;  // A power of two.
  std::array<char, 256> event;

  // With each send. Subscribers watch the frames, not these.
  alignas(kLineBytes) std::uint64_t written_bytes;
  std::uint64_t sent;          // Also the newest sequence number.
  std::uint64_t newest_bytes;  // Where the newest frame starts.

  alignas(kLineBytes) std::uint64_t reserved_bytes;  // Nothing at or past it is being written.

  alignas(kLineBytes) std::uint64_t sleeps;  // Odd while it waits for room or for subscribers.
  std::uint32_t closed;                      // 1 once it has left in good order.
  std::uint32_t entries_used;                // No later entry has ever been taken.

  alignas(kPageBytes) std::array<DirectSeat, kMaxDirectPeers> entries;
};
static_assert(offsetof(DirectRingHeader, event) == 32 && offsetof(DirectRingHeader, written_bytes) == 384 &&
              offsetof(DirectRingHeader, reserved_bytes) == 512 &&
              offsetof(DirectRingHeader, sleeps) == 640 && offsetof(DirectRingHeader, entries) == 4096);

inline constexpr std::size_t kDirectDataOffset = round_up(sizeof(DirectRingHeader), kMinDirectRingBytes);
static_assert(kDirectDataOffset == 196'608);

/// How far a subscriber has read one ring. Both are 0 until it has found its seat.
struct alignas(64) DirectCursor {
  std::uint64_t pair;  // 0 while the entry is free. Written last.
  std::uint64_t publisher;
  std::uint64_t released_bytes;
  std::uint64_t next_sequence;  // This and `missed` are for tools.
  std::uint64_t missed;
};
static_assert(sizeof(DirectCursor) == 64);

/// All written by the subscriber.
struct DirectDesk {
  std::uint64_t magic;
  std::uint32_t layout_version;
  std::uint32_t skips;  // 1 for `skip`, 0 for `block`.
  std::uint64_t subscriber;

  alignas(kLineBytes) std::uint64_t sleeps;  // Odd while it waits for a message.
  std::uint32_t entries_used;                // No later entry has ever been taken.

  alignas(kPageBytes) std::array<DirectCursor, kMaxDirectPeers> entries;
};
static_assert(offsetof(DirectDesk, sleeps) == 128 && offsetof(DirectDesk, entries) == 4096 &&
              sizeof(DirectDesk) == 266'240);

/// The entries of a ring's or a desk's table that have ever been taken, whatever its writer claims.
template <class Table>
auto used_entries(Table& table) {
  const std::size_t used = shared(table.entries_used).load(std::memory_order_acquire);
  return std::span{table.entries}.first(std::min(used, kMaxDirectPeers));
}

/// Null if there is none yet. A `pair` of 0 finds a free one.
template <class Table>
auto find_entry(Table& table, std::uint64_t pair) -> decltype(table.entries.data()) {
  for (auto& entry : used_entries(table)) {
    // order[entry-filled]: otherwise we could read what the entry held before.
    if (shared(entry.pair).load(std::memory_order_acquire) == pair) return &entry;
  }
  return nullptr;
}

}  // namespace tuowei2::layout
