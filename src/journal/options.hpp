#pragma once

#include <algorithm>

#include "journal/disk.hpp"

namespace tuowei2::journal {

struct Options {
  std::uint64_t segment_bytes = std::uint64_t{64} << 20;
  std::uint32_t keep_segments = 7;
  bool fsync_always = false;
  Duration fsync_interval = std::chrono::milliseconds{100};
  std::uint64_t max_payload_bytes = std::uint64_t{8} << 20;
  Log log = [](Severity, std::string_view) {};
};

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kMaxLapBytes = 32 * kMiB;

/// Every size that follows from the segment's. Small segments shrink them all, so that a small journal
/// takes the same paths as a large one.
struct Sizes {
  explicit Sizes(std::uint64_t segment_bytes)
      : segment{block_ceiling(std::max(segment_bytes, 4 * kBlockBytes))},
        lap{std::clamp(segment, 64 * kKiB, kMaxLapBytes)} {}

  std::uint64_t segment;
  std::uint64_t lap;                                               // The part of the tail in everyday use.
  std::uint64_t batch = std::min(lap / 8, 256 * kKiB);             // Unless its first record is larger.
  std::uint64_t extent = batch;                                    // What is indexed and read as one.
  std::uint64_t write = block_floor(std::min(lap / 8, 2 * kMiB));  // Less is written only for a sync.
  std::uint64_t sync = lap / 4;                                    // This much is synced without waiting.
  std::uint64_t turn = std::min({lap / 8, segment / 4, kMiB});     // A turn's worth of changes.
};

}  // namespace tuowei2::journal
