// Ids, time and bytes, as every layer names them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tuowei2 {

using MessageId = std::uint64_t;  // Starts at 1.
using GroupId = std::uint32_t;    // Starts at 1, and is never reused.
using ChannelId = std::uint64_t;  // Random, below 2^62.
using KeyHash = std::uint64_t;

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline constexpr Instant kNever = Instant::max();

/// One moment on both clocks. Decisions use `steady`; `wall` is only for what is stored or shown.
struct Now {
  Instant steady;
  WallTime wall;
};

using ByteView = std::span<const std::byte>;
using ByteBuffer = std::vector<std::byte>;

inline std::string_view as_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline ByteView as_byte_view(std::string_view text) { return std::as_bytes(std::span{text}); }

}  // namespace tuowei2
