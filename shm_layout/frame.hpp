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

/// Atomic access to a word that another process may touch.
template <class Word>
std::atomic_ref<Word> shared(const Word& word) {
  return std::atomic_ref<Word>{const_cast<Word&>(word)};
}

}  // namespace tuowei2::layout
