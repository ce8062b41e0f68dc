#pragma once

#include "core/key_table.hpp"
#include "core/ports.hpp"
#include "core/rate_gate.hpp"

namespace tuowei2::core {

/// One message in an instance's hands. Its ticket is its place in Instance::flights.
struct alignas(layout::kCacheLineBytes) Flight {
  enum class State : std::uint8_t { kFree, kHandedOver, kRunning, kSuperseded };

  MessageId id = 0;
  KeyHash key = 0;
  Instant started{};
  Instant deadline{};           // The end of its ack window.
  std::uint32_t key_place = 0;  // In the KeyTable, for a business key.
  std::uint32_t bytes = 0;
  std::uint32_t serial = 0;
  std::uint32_t retry_count = 0;
  std::uint16_t next = layout::kNoTicket;  // The key's next flight.
  // Unless 0 it is timed, and until it starts `started` is when it was stored.
  std::uint8_t sample_weight = 0;
  State state = State::kFree;
  bool is_head = false;  // The first of its key's flights: the only one that may run.
  bool awaited = false;  // Its sender waits for the outcome.
  bool alone = false;
  bool slow = false;  // Nothing more is handed over behind it.
  bool timed_out = false;

  /// Flights are used in rotation. With many instances each walk is too short for the processor to notice.
  [[gnu::always_inline]] void prefetch_later() const {
    layout::prefetch_line_ahead<layout::Intent::kWrite, 16 * sizeof(Flight)>(this);
  }
};

/// How many unstarted deliveries an instance may hold: what its handlers finish in about 10 ms.
class HandOverWindow {
 public:
  static constexpr std::int64_t kMost = 4096;  // More, and flights and keys no longer stay in the cache.

  /// Each result adds one, and takes away in proportion to the handler's time. That settles where the window
  /// lasts kLength. A lone slow handler takes little away: most likely its thread only lost its core.
  [[gnu::always_inline]] void learn(Duration handler_time, std::uint32_t concurrency) {
    constexpr Duration kLength = std::chrono::milliseconds{10};
    constexpr std::uint64_t kResultsAroundLoneOne = 64;
    if (handler_time != Duration::zero()) {
      const std::int64_t cut =
          std::min<Duration>(handler_time, std::chrono::hours{1}) * size_ / (kLength * concurrency);
      const std::int64_t little = size_ / 16;
      size_ -= cut > little && std::exchange(since_slow_, 0) >= kResultsAroundLoneOne ? little : cut;
    }
    widen(1);
  }
  /// For results that took no time.
  void widen(std::size_t results) {
    since_slow_ += results;
    size_ = std::clamp<std::int64_t>(size_ + static_cast<std::int64_t>(results), 0, ceiling_);
  }

  void limit_to(double ceiling) {
    ceiling_ = static_cast<std::int64_t>(std::min<double>(ceiling, kMost));
    size_ = std::min(size_, ceiling_);
  }
  void close() { size_ = 0; }
  std::size_t size() const { return static_cast<std::size_t>(size_); }

 private:
  std::int64_t size_ = 64;
  std::int64_t ceiling_ = kMost;
  std::uint64_t since_slow_ = 0;  // Results.
};

/// One attached member of a group.
struct Instance {
  enum class Standing : std::uint8_t {
    kResuming,  // Its ring still has results for an earlier supervisor.
    kLive,
    kClogged,  // Superseded handlers fill every slot.
    kSilent,   // Evicted for missing heartbeats.
    kLeaving,
  };

  InstancePort* port = nullptr;
  ChannelId channel = 0;
  Registration registration;
  std::uint16_t seat = 0;
  Standing standing = Standing::kResuming;
  bool was_member = false;  // Resuming: it was still a member when the supervisor stopped.

  Limits limits;
  std::uint32_t concurrency = 1;
  RateGate gate;
  HandOverWindow window;
  ReadyList ready;

  std::vector<Flight> flights;
  Rota tickets{layout::kMaxTickets};
  std::uint32_t serial = 0;
  std::uint32_t epoch = 0;
  std::size_t unstarted = 0;
  std::size_t running = 0;
  std::size_t superseded = 0;
  std::size_t heads = 0;  // Flights that run or may start now: one per key.

  bool recalling = false;
  bool ring_full = false;  // In this turn.
  bool started_lately = true;
  bool has_had_slow_flight = false;  // Until then there is no need to fetch a flight to ask.
  bool suspect = false;              // It sat on deliveries, so it gets one at a time until it starts one.
  Instant passed_over_until{};       // ... and none before this.

  std::uint32_t heartbeats = 0;
  Instant heard_at{};

  std::uint64_t name_hash = 0;
  std::int64_t turn_credit = 0;  // For weighted round robin.

  const std::string& name() const { return registration.instance; }
  std::uint16_t ticket_of(const Flight& flight) const {
    return static_cast<std::uint16_t>(&flight - flights.data());
  }
  bool is_live() const { return standing == Standing::kLive; }
  Duration eviction_period() const { return tuowei2::eviction_period(registration); }
  bool has_free_slot() const { return heads + superseded < concurrency; }
};

}  // namespace tuowei2::core
