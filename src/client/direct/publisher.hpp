// All of a direct publisher but its fast path, which is layout::DirectWriter.
#pragma once

#include "client/direct/peers.hpp"
#include "shm_layout/direct_ring.hpp"
#include "tuowei2/direct.h"

namespace tuowei2::client::direct {

/// For one thread at a time. The tether's thread seats subscribers meanwhile.
class Publisher final : private Peers::Owner {
 public:
  /// Returns attached, or throws.
  Publisher(std::shared_ptr<Context> context, const tuowei2_direct_publish_options& options);
  ~Publisher();

  layout::DirectWriter& writer() { return writer_; }
  const Context& context() const { return *context_; }

  /// False while a `block` subscriber is in the way. Throws for a payload that can never fit.
  bool try_make_room(std::size_t payload_bytes);
  /// After try_make_room() has failed. False at `deadline`.
  bool wait_for_room(std::size_t payload_bytes, Instant deadline);
  /// After either has failed.
  std::string why_full() const;

  /// Follows a commit that asked for it.
  void notify();

  /// Returns how many have joined on their own side too.
  std::size_t wait_for_subscribers(std::size_t count, Instant deadline);
  tuowei2_direct_publisher_info info() const;

 private:
  struct Seat {
    std::shared_ptr<Peer> peer;
    layout::DirectSeat* entry;
    // The rest belongs to the sending thread.
    std::uint64_t released_bytes;
    bool holds_us_up;
    const layout::DirectCursor* cursor = nullptr;
    std::uint64_t sleeps_seen = 0;

    const layout::DirectDesk& desk() const {
      return *reinterpret_cast<const layout::DirectDesk*>(peer->memory.data());
    }
    /// What the subscriber says, unchecked.
    std::uint64_t claims_released();
  };

  void on_met(const std::shared_ptr<Peer>& peer) override;
  void on_gone(const Peer& peer) override;
  void on_refused(const Error&) override {}

  bool has_changes() const { return layout::shared(writer_.subscribers_changed).load() != 0; }
  /// Hold the mutex.
  void adopt_changes();
  void read_cursors();

  const std::shared_ptr<Context> context_;
  const control::DirectEnd end_;
  const OwnMemory memory_;
  layout::DirectRingHeader& ring_;
  layout::DirectWriter writer_;
  const ZeroedInChild zeroed_in_child_{std::as_writable_bytes(std::span{&writer_, 1})};
  Sleeper sleeper_;

  // Held to seat a subscriber and to reserve room, so that no reservation can reach a new seat's start.
  std::mutex mutex_;
  std::vector<std::shared_ptr<Seat>> seats_;
  std::atomic<std::size_t> seat_count_ = 0;

  // The sending thread's copy of seats_, with a watch for each.
  std::vector<std::shared_ptr<Seat>> adopted_;
  std::vector<layout::SleepWatch> watches_;
  std::shared_ptr<Seat> in_the_way_;

  Peers peers_;
};

}  // namespace tuowei2::client::direct
