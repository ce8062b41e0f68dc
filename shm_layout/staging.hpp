// Gathers a ring's small frames in private memory, and writes them as one. A line that the reader has had
// must be won back before it is written in part, which is slow when the cores share no cache. A long string
// move replaces whole lines instead, at a fifth of the cost.
#pragma once

#include <array>
#include <utility>

#include "shm_layout/ring.hpp"

namespace tuowei2::layout {

/// Where the next frames can go without a look at the ring.
struct StagedRoom {
  std::byte* next = nullptr;
  std::byte* end = nullptr;

  /// Null if the frame does not fit.
  [[gnu::always_inline]] std::byte* claim(std::uint32_t kind, std::size_t body_bytes) {
    if (stride_of(body_bytes) > static_cast<std::size_t>(end - next)) [[unlikely]]
      return nullptr;
    return begin_frame(std::exchange(next, next + stride_of(body_bytes)), kind, body_bytes);
  }
};

class Staging {
 public:
  Staging(RingWriter& ring, StagedRoom& room) : ring_{ring}, room_{room} {}

  /// As RingWriter::claim, but the body lasts only until the next call. Opens the room for more.
  std::byte* claim(std::uint32_t kind, std::size_t body_bytes) {
    flush();
    if (body_bytes > kLongBytes) return ring_.claim(kind, body_bytes);
    const std::span<std::byte> place = ring_.room(stride_of(body_bytes), kBufferBytes - kCacheLineBytes);
    // They lie in their lines as they will in the ring.
    start_ = buffer_.data() + reinterpret_cast<std::uintptr_t>(place.data()) % kCacheLineBytes;
    room_ = {start_, start_ + place.size()};
    return room_.claim(kind, body_bytes);
  }

  /// Closes the room. Call before anything else uses the ring's writer.
  void flush() {
    const std::size_t bytes = room_.next - start_;
    if (bytes != 0) move_lines(ring_.claim_room(bytes), start_, bytes);
    room_ = {start_, start_};
  }

 private:
  static constexpr std::size_t kLongBytes = 4096;
  static constexpr std::size_t kBufferBytes = 4 * kLongBytes;

  static void move_lines(std::byte* to, const std::byte* from, std::size_t bytes) {
#if defined(__x86_64__)
    if (bytes >= kLongBytes) {  // memcpy may choose vector stores.
      asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
      return;
    }
#endif
    std::memcpy(to, from, bytes);
  }

  RingWriter& ring_;
  StagedRoom& room_;
  std::byte* start_ = nullptr;
  alignas(kCacheLineBytes) std::array<std::byte, kBufferBytes> buffer_{};
};

}  // namespace tuowei2::layout
