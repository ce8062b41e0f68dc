#pragma once

#include <cstddef>
#include <cstdint>

namespace tuowei2 {

inline constexpr std::size_t kMaxNameBytes = 255;  // Events, patterns, groups, instances, keys and dedup ids.
inline constexpr std::size_t kMaxTraceIdBytes = 64;
inline constexpr std::size_t kMaxHeadersBytes = 8192;  // Each pair costs its text and 4 bytes.
inline constexpr std::size_t kMaxReasonBytes = 1024;
inline constexpr std::size_t kMaxPayloadCeilingBytes = std::size_t{256} << 20;  // The highest max-payload.
inline constexpr std::size_t kMaxPatterns = 1024;                               // Per group.
inline constexpr std::uint32_t kMaxConcurrency = 4096;                          // Per instance.
inline constexpr std::uint32_t kMaxWeight = 10'000;

}  // namespace tuowei2
