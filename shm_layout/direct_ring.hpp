// The direct lane's fast path, which is compiled into users' programs: change kLayoutVersion with it.
//
// A ring's data is mapped twice in a row, so a frame never wraps. A frame's own header publishes it, and a
// reader therefore waits on the very cache line that will bring the message.
#pragma once

#include "direct.hpp"

namespace tuowei2::layout {

/// Half the ring.
constexpr std::size_t max_direct_payload(std::size_t capacity_bytes) { return capacity_bytes / 2; }

/// How much a writer reserves, and a reader reads, at a time.
constexpr std::size_t direct_step(std::size_t capacity_bytes) { return capacity_bytes / 8; }

/// The whole of a frame's sequence number, given one that is less than 2^31 away.
constexpr std::uint64_t sequence_near(std::uint64_t near, std::uint32_t low_half) {
  const auto distance = static_cast<std::int32_t>(low_half - static_cast<std::uint32_t>(near));
  return near + static_cast<std::uint64_t>(std::int64_t{distance});
}

inline std::atomic_ref<FrameHeader> frame_at(const std::byte* place) {
  return shared(*reinterpret_cast<const FrameHeader*>(place));
}

/// Such frames are bound by how fast lines change cores, and their reader may want only some of the lines.
constexpr bool spans_a_few_lines(std::size_t stride) { return stride > 128 && stride <= 512; }

/// Fetches a later frame's header: far enough ahead to cover a miss, but not into lines still being written.
[[gnu::always_inline]] inline void prepare_to_read(const std::byte* next_frame, std::size_t stride) {
  if (spans_a_few_lines(stride)) {
    __builtin_prefetch(next_frame + 8 * stride, 0, 0);  // Not to be kept: the writer will want it back.
  } else {
    __builtin_prefetch(next_frame + std::min<std::size_t>(64 * stride, 8192));
  }
}

[[gnu::always_inline]] inline void take_line(const std::byte* place) {
#if defined(__x86_64__)
  asm volatile("prefetchw %0" : : "m"(*place));  // The builtin needs a flag that users may not pass.
#else
  __builtin_prefetch(place, 1);
#endif
}

/// Takes lines back from their last reader before they are written, so that stores do not queue up behind
/// them. The second mapping covers the ring's end.
[[gnu::always_inline]] inline void prepare_to_write(const std::byte* next_frame, std::size_t stride) {
  constexpr std::size_t kAheadBytes = 4096;
  constexpr std::size_t kBurstBytes = 1024;
  const std::byte* end = next_frame + kAheadBytes;
  std::size_t bytes = std::min<std::size_t>(stride, 512);
  if (spans_a_few_lines(stride)) {  // A burst now and then is faster than a few lines each time.
    if (reinterpret_cast<std::uintptr_t>(end) % kBurstBytes >= stride) return;
    bytes = kBurstBytes;
    end += kBurstBytes;
  }
  for (const std::byte* line = end - bytes; line < end; line += kCacheLineBytes) take_line(line);
}

/// Another process's `sleeps` word, and the last value that we acted on.
struct SleepWatch {
  const std::uint64_t* sleeps;
  std::uint64_t seen;

  bool has_news() const { return shared(*sleeps).load(std::memory_order_relaxed) != seen; }
  /// True once for each time that it goes to sleep.
  bool take_new_sleep() {
    const std::uint64_t before = seen;
    seen = shared(*sleeps).load(std::memory_order_relaxed);
    return seen != before && is_asleep(seen);
  }
};

/// Private to the publisher's process. The library keeps it up to date, and zeroes it in a forked child,
/// where every claim and commit then fails.
struct DirectWriter {
  DirectRingHeader* header;
  std::byte* data;
  std::uint64_t mask;
  std::size_t room_bytes;     // A payload shorter than this fits without asking the library.
  std::size_t claimed_bytes;  // One more than the open claim's size, or 0.
  std::span<SleepWatch> subscribers;
  std::uint32_t subscribers_changed;  // Set by another thread.

  bool has_room(std::size_t payload_bytes) const { return payload_bytes < room_bytes; }
  bool has_claimed(std::size_t payload_bytes) const { return payload_bytes < claimed_bytes; }

  /// Where the next payload goes.
  std::byte* payload() const { return data + (header->written_bytes & mask) + sizeof(FrameHeader); }

  /// The same, for one about to be written. A waiting reader has the lines at both ends of its frame, and
  /// stores would win them back only one after the other.
  [[gnu::always_inline]] std::byte* begin_payload(std::size_t payload_bytes) const {
    std::byte* const start = payload();
    take_line(start + payload_bytes);
    take_line(start - sizeof(FrameHeader));
    return start;
  }

  /// Publishes the payload, for which there was room. True if the library must now look after subscribers.
  [[nodiscard, gnu::always_inline]] bool commit(std::size_t payload_bytes) {
    DirectRingHeader& ring = *header;
    const std::uint64_t position = ring.written_bytes;
    const std::uint64_t sequence = ring.sent + 1;
    const std::size_t stride = stride_of(payload_bytes);
    std::byte* frame = data + (position & mask);
    room_bytes -= std::min(room_bytes, stride);
    claimed_bytes = 0;

    frame_at(frame + stride).store({0, static_cast<std::uint32_t>(sequence + 1)}, std::memory_order_relaxed);
    // order[frame-filled]: otherwise a reader could see half a payload, or an old frame after this one.
    frame_at(frame).store({static_cast<std::uint32_t>(sizeof(FrameHeader) + payload_bytes),
                           static_cast<std::uint32_t>(sequence)},
                          std::memory_order_release);
    shared(ring.sent).store(sequence, std::memory_order_relaxed);
    shared(ring.newest_bytes).store(position, std::memory_order_release);
    shared(ring.written_bytes).store(position + stride, std::memory_order_release);
    prepare_to_write(frame + stride, stride);

    // order[nap]: the processor may delay the stores above, briefly, but the compiler must not.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    for (const SleepWatch& subscriber : subscribers) {
      if (subscriber.has_news()) [[unlikely]]
        return true;
    }
    return shared(subscribers_changed).load(std::memory_order_relaxed) != 0;
  }
};

/// Consecutive frames of one publisher, which the library lends to a handler's loop. They lie in the ring, or
/// in a checked copy of it.
struct DirectRun {
  const std::byte* next;
  const std::byte* stop;  // No frame starts here or later. The largest may start just before it.
  std::uint64_t sequence;
  std::uint64_t stop_sequence;
  std::size_t max_payload_bytes;
  const std::atomic<bool>* is_cancelled;

  /// Calls `take(payload, sequence)` up to the first header that is empty or damaged. A frame counts as read
  /// even if that throws.
  template <class Take>
  void read(Take take) {
    const DirectRun run = *this;  // In registers, whatever `take` writes.
    const std::byte* frame = next;
    for (std::uint64_t number = sequence; number < run.stop_sequence && frame < run.stop; ++number) {
      if (run.is_cancelled->load(std::memory_order_relaxed)) return;
      // order[frame-filled]
      const FrameHeader header = frame_at(frame).load(std::memory_order_acquire);
      const std::size_t payload_bytes = std::size_t{header.size_bytes} - sizeof header;
      if (payload_bytes > run.max_payload_bytes || header.kind != static_cast<std::uint32_t>(number)) return;
      const std::span payload{frame + sizeof header, payload_bytes};
      next = frame += stride_of(payload_bytes);
      sequence = number + 1;
      // The lines after a lone frame are still the writer's.
      if (number != run.sequence) prepare_to_read(frame, stride_of(payload_bytes));
      take(payload, number);
    }
  }
};

}  // namespace tuowei2::layout
