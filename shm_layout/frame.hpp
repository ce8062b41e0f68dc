// The framing that every ring of both lanes uses.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tuowei2::layout {

/// Rises with any change to shared memory or to the attach socket's messages.
inline constexpr std::uint32_t kLayoutVersion = 1;

/// Two cache lines, because processors fetch lines in pairs.
inline constexpr std::size_t kLineBytes = 128;
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kFrameAlignment = 8;

constexpr std::size_t round_up(std::size_t bytes, std::size_t power_of_two) {
  return (bytes + power_of_two - 1) & ~(power_of_two - 1);
}

/// Starts each frame. Written by the ring's writer.
struct alignas(kFrameAlignment) FrameHeader {
  std::uint32_t size_bytes;  // This header and the body, without the padding that aligns the next frame.
  std::uint32_t kind;
};
static_assert(sizeof(FrameHeader) == 8);

/// Positions count bytes since the ring was made, and never wrap.
struct RingCursors {
  alignas(kLineBytes) std::uint64_t written_bytes;   // Written by the writer.
  alignas(kLineBytes) std::uint64_t released_bytes;  // Written by the reader.
};
static_assert(sizeof(RingCursors) == 2 * kLineBytes);

inline constexpr std::size_t kCacheLineBytes = 64;

enum class Intent : std::uint8_t { kRead, kWrite };

/// For one who streams through memory that another core or the disk had last: having just passed `bytes` that
/// end at `end`, asks for as many lines kAheadBytes further on. A prefetch outside the mapping does no harm.
template <Intent kIntent, std::size_t kAheadBytes>
void prefetch_ahead(const std::byte* end, std::size_t bytes) {
  const std::size_t wanted = bytes < kAheadBytes ? bytes : kAheadBytes;
  for (std::size_t offset = kAheadBytes - wanted; offset < kAheadBytes; offset += kCacheLineBytes) {
    __builtin_prefetch(end + offset, kIntent == Intent::kWrite ? 1 : 0);
    asm volatile("");  // Otherwise g++ sees a function with no effect, and deletes each call.
  }
}

/// Atomic access to a word that another process may touch.
template <class Word>
std::atomic_ref<Word> shared(const Word& word) {
  return std::atomic_ref<Word>{const_cast<Word&>(word)};
}

}  // namespace tuowei2::layout
