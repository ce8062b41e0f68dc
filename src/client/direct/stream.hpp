// A subscriber's place in one publisher's ring. Nothing that the publisher writes can take it outside the
// ring.
#pragma once

#include "client/direct/peers.hpp"
#include "shm_layout/direct_ring.hpp"
#include "tuowei2/direct.h"

namespace tuowei2::client::direct {

class Stream {
 public:
  /// Takes an entry of `desk` for as long as it lives. `closed` ends a run.
  Stream(std::shared_ptr<Peer> publisher, layout::DirectDesk& desk, const std::atomic<bool>& closed);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const tuowei2_direct_source& source() const { return source_; }
  const Peer& publisher() const { return *publisher_; }

  bool is_offered_seat() const { return layout::find_entry(ring_, publisher_->pair) != nullptr; }
  /// False until the publisher has said where we start.
  bool take_seat();
  bool is_seated() const { return seated_; }

  // The rest is for a stream that is seated.

  bool has_frame() const {
    if (skips_ && is_lapped(position_)) [[unlikely]]
      return !is_lapped(layout::shared(ring_.newest_bytes).load(std::memory_order_acquire));
    if (header_at(position_).size_bytes == 0) return false;
    // A frame like the last may end in the next line. To ask for that sooner would take it from its writer.
    __builtin_prefetch(at(position_) + reach_bytes_);
    return true;
  }

  /// Up to `max` frames, after has_frame(). There may be none after all.
  layout::DirectRun begin_run(std::size_t max);
  /// Those lost just before the run.
  std::uint64_t missed() const { return missed_; }
  /// Moves past what was read of it, and returns how many frames that was.
  std::size_t end_run(const layout::DirectRun& run);
  /// Lets the publisher reuse all that was read.
  void release();

  bool is_damaged() const { return damaged_; }
  /// Once the publisher has gone and there is no frame, or the stream is damaged.
  tuowei2_direct_notice last_notice() const;

 private:
  const std::byte* at(std::uint64_t position) const {
    return data_ + (position & (capacity_ - layout::kFrameAlignment));
  }
  layout::FrameHeader header_at(std::uint64_t position) const {
    return layout::frame_at(at(position)).load(std::memory_order_acquire);
  }
  /// Whether what we have read at `position` may be from a later lap.
  bool is_lapped(std::uint64_t position) const {
    // order[reserved]: otherwise this could be read before the bytes that it vouches for.
    std::atomic_thread_fence(std::memory_order_acquire);
    return layout::shared(ring_.reserved_bytes).load(std::memory_order_relaxed) - position > capacity_;
  }

  layout::DirectRun run_at(const std::byte* start, std::size_t bytes, std::size_t max);
  layout::DirectRun copy_run(std::size_t max);
  void skip_to_newest();

  const std::shared_ptr<Peer> publisher_;
  const layout::DirectRingHeader& ring_;
  const std::byte* const data_;
  const std::size_t capacity_;
  const bool skips_;
  const std::atomic<bool>& closed_;
  const std::unique_ptr<std::byte[]> copy_;  // With `skip`. Its pages cost nothing until a run is that long.
  layout::DirectCursor& cursor_;
  layout::SleepWatch publisher_sleeps_;
  const tuowei2_direct_source source_;

  std::uint64_t position_ = 0;
  std::uint64_t sequence_ = 0;
  std::uint64_t missed_ = 0;
  std::size_t reach_bytes_ = 0;  // To the last byte of the last run, up to a cache line.
  const std::byte* run_start_ = nullptr;
  bool run_has_frame_ = false;
  bool seated_ = false;
  bool damaged_ = false;
};

}  // namespace tuowei2::client::direct
