// The framing that every ring of both lanes uses.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tuowei2::layout {

/// Rises with any change to shared memory or to the attach socket's messages.
inline constexpr std::uint32_t kLayoutVersion = 2;

/// Two cache lines, because processors fetch lines in pairs.
inline constexpr std::size_t kLineBytes = 128;
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kFrameAlignment = 8;

// order[nap]: a writer publishes, then reads whether its reader sleeps, with no fence between. Each may miss
// the other, so a reader that has said that it sleeps looks once more after this long. That is far longer
// than a processor holds a store back, which is about a cache miss.
inline constexpr std::chrono::milliseconds kNap{1};

constexpr std::size_t round_up(std::size_t bytes, std::size_t power_of_two) {
  return (bytes + power_of_two - 1) & ~(power_of_two - 1);
}

/// Starts each frame. Written by the ring's writer.
struct alignas(kFrameAlignment) FrameHeader {
  std::uint32_t size_bytes;  // This header and the body, without the padding that aligns the next frame.
  std::uint32_t kind;
};
static_assert(sizeof(FrameHeader) == 8);

/// From the start of a frame to the start of the next.
constexpr std::size_t stride_of(std::size_t body_bytes) {
  return round_up(sizeof(FrameHeader) + body_bytes, kFrameAlignment);
}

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
[[gnu::always_inline]] inline void prefetch_ahead(const std::byte* end, std::size_t bytes) {
  constexpr std::size_t kStepBytes = 4 * kCacheLineBytes;  // One step covers a usual message.
  std::size_t passed = 0;
  do {
    passed += kStepBytes;
#pragma GCC unroll 4
    for (std::size_t line = 0; line < kStepBytes; line += kCacheLineBytes)
      __builtin_prefetch(end + kAheadBytes - passed + line, kIntent == Intent::kWrite ? 1 : 0);
    asm volatile("");  // Otherwise g++ sees a loop with no effect, and deletes it.
  } while (passed < bytes && passed < kAheadBytes);
}

/// The same, for one who takes steps of up to a line.
template <Intent kIntent, std::size_t kAheadBytes>
[[gnu::always_inline]] inline void prefetch_line_ahead(const void* place) {
  __builtin_prefetch(static_cast<const std::byte*>(place) + kAheadBytes, kIntent == Intent::kWrite ? 1 : 0);
}

/// Atomic access to a word that another process may touch.
template <class Word>
std::atomic_ref<Word> shared(const Word& word) {
  return std::atomic_ref<Word>{const_cast<Word&>(word)};
}

/// A value that stays the same, whatever the word's writer does next.
template <class Word>
[[gnu::always_inline]] inline Word read_once(const Word& word) {
  return shared(word).load(std::memory_order_relaxed);
}

}  // namespace tuowei2::layout
