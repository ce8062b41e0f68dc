// The managed lane's ring: one writer, one reader, on borrowed memory. Each side keeps its own position and
// bounds whatever it reads, so nothing that the other side writes can take it outside the ring.
//
// A frame that starts near the end runs on into an overhang instead of wrapping, so it is always contiguous.
// A body over kMaxInlineBytes goes to the spill area, whose pages cost nothing until one does.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "shm_layout/frame.hpp"

namespace tuowei2::layout {

inline constexpr std::size_t kMaxInlineBytes = std::size_t{64} << 10;
inline constexpr std::size_t kOverhangBytes = kMaxInlineBytes + kPageBytes;

/// Set in FrameHeader::kind when the body is a SpillReference.
inline constexpr std::uint32_t kSpilled = 1U << 31;

struct SpillReference {
  std::uint64_t offset;
  std::uint64_t size_bytes;
};
static_assert(sizeof(SpillReference) == 16);

/// Writes a frame's header, and returns its body.
[[gnu::always_inline]] inline std::byte* begin_frame(std::byte* frame, std::uint32_t kind,
                                                     std::size_t body_bytes) {
  const FrameHeader header{static_cast<std::uint32_t>(sizeof header + body_bytes), kind};
  std::memcpy(frame, &header, sizeof header);
  return frame + sizeof header;
}

struct RingMemory {
  RingCursors* cursors = nullptr;
  std::byte* data = nullptr;       // capacity_bytes, then kOverhangBytes.
  std::size_t capacity_bytes = 0;  // A power of two, at least 2 * kMaxInlineBytes.
  std::span<std::byte> spill;

  std::size_t offset_of(std::uint64_t position) const {
    return position & (capacity_bytes - kFrameAlignment);
  }
  std::byte* at(std::uint64_t position) const { return data + offset_of(position); }
  /// Without the overhang.
  std::size_t bytes_to_end(std::uint64_t position) const { return capacity_bytes - offset_of(position); }
};

class RingWriter {
 public:
  RingWriter() = default;
  /// Carries on after `position`.
  RingWriter(const RingMemory& memory, std::uint64_t position)
      : memory_{memory},
        position_{position},
        limit_{position},
        spill_used_{memory.spill.size()},
        spill_free_at_{position} {}
  /// Carries on after what is published.
  explicit RingWriter(const RingMemory& memory)
      : RingWriter{memory, shared(memory.cursors->written_bytes).load(std::memory_order_relaxed)} {}

  /// Appends a frame and returns its body for the caller to fill, or null while the ring is full.
  /// The reader sees nothing of it before publish().
  std::byte* claim(std::uint32_t kind, std::size_t body_bytes) {
    if (body_bytes > kMaxInlineBytes) [[unlikely]]
      return claim_spill(kind, body_bytes);
    return claim_inline(kind, body_bytes);
  }

  /// Appends a frame whose whole body is `body`. False while the ring is full.
  template <class Body>
  bool put(std::uint32_t kind, const Body& body) {
    std::byte* to = claim_inline(kind, sizeof body);
    if (to != nullptr) std::memcpy(to, &body, sizeof body);
    return to != nullptr;
  }

  /// Where frames can follow each other, if the first has the stride `least`. Empty while the ring is full.
  std::span<std::byte> room(std::size_t least, std::size_t most) {
    if (!has_room(most) && limit_ - position_ < least) return {};
    return {memory_.at(position_),
            std::max(least, std::min({most, memory_.bytes_to_end(position_), limit_ - position_}))};
  }
  /// Appends whole frames that fit room(), for the caller to write.
  std::byte* claim_room(std::size_t bytes) { return memory_.at(std::exchange(position_, position_ + bytes)); }

  bool has_room(std::size_t bytes) {
    if (limit_ - position_ >= bytes) [[likely]]
      return true;
    const std::uint64_t used = position_ - released();
    limit_ = position_ + (used < memory_.capacity_bytes ? memory_.capacity_bytes - used : 0);
    return limit_ - position_ >= bytes;
  }

  /// Pass seq_cst where a later load must not overtake this: order[start].
  [[gnu::always_inline]] void publish(std::memory_order order = std::memory_order_release) {
    // order[frame-filled]: otherwise the reader could see a half-written frame.
    shared(memory_.cursors->written_bytes).store(position_, order);
  }

  /// Call after claiming `bytes`, so that later frames find their lines ready.
  template <std::size_t kAheadBytes>
  [[gnu::always_inline]] void prefetch(std::size_t bytes) const {
    prefetch_ahead<Intent::kWrite, kAheadBytes>(memory_.at(position_), bytes);
  }

  /// The same, for frames of up to a line.
  template <std::size_t kAheadBytes>
  [[gnu::always_inline]] void prefetch_line() const {
    prefetch_line_ahead<Intent::kWrite, kAheadBytes>(memory_.at(position_));
  }

  std::uint64_t position() const { return position_; }

  std::uint64_t released() const {
    // order[frame-read]: otherwise we could overwrite a frame that is still being read.
    return shared(memory_.cursors->released_bytes).load(std::memory_order_acquire);
  }

  /// The spill area, once, when it has been used and now holds nothing: its pages can go back to the system.
  std::span<std::byte> take_idle_spill() {
    if (spill_used_ == 0 || released() < spill_free_at_) return {};
    spill_used_ = 0;
    return memory_.spill;
  }

  const RingMemory& memory() const { return memory_; }

 private:
  std::byte* claim_inline(std::uint32_t kind, std::size_t body_bytes) {
    if (!has_room(stride_of(body_bytes))) [[unlikely]]
      return nullptr;
    return begin_frame(claim_room(stride_of(body_bytes)), kind, body_bytes);
  }

  [[gnu::noinline]] std::byte* claim_spill(std::uint32_t kind, std::size_t body_bytes) {
    if (released() >= spill_free_at_) spill_used_ = 0;
    if (body_bytes > memory_.spill.size() - spill_used_) return nullptr;
    if (!put(kind | kSpilled, SpillReference{spill_used_, body_bytes})) return nullptr;
    std::byte* body = memory_.spill.data() + spill_used_;
    spill_used_ += round_up(body_bytes, kLineBytes);
    spill_free_at_ = position_;
    return body;
  }

  RingMemory memory_;
  std::uint64_t position_ = 0;
  std::uint64_t limit_ = 0;
  std::size_t spill_used_ = 0;
  std::uint64_t spill_free_at_ = 0;  // The spill area is empty once the reader has released this much.
};

/// A frame in place. Its writer could still change it: copy what must be trusted, then check the copy.
struct Frame {
  std::uint32_t kind;
  std::span<const std::byte> body;
  std::uint64_t end;  // The position after it.

  /// A copy of the body's fixed part, unless the body is too short.
  template <class Fixed>
  std::optional<Fixed> fixed() const {
    if (body.size() < sizeof(Fixed)) return std::nullopt;
    Fixed copy;
    std::memcpy(&copy, body.data(), sizeof copy);
    return copy;
  }
};

class RingReader {
 public:
  RingReader() = default;
  RingReader(const RingMemory& memory, std::uint64_t position)
      : memory_{memory}, position_{position}, written_{position} {}
  /// Carries on after what is released.
  explicit RingReader(const RingMemory& memory)
      : RingReader{memory, shared(memory.cursors->released_bytes).load(std::memory_order_relaxed)} {}

  /// Looks at what the writer has published, and returns how many bytes of it are unread.
  std::size_t refresh() {
    // order[frame-filled]; seq_cst for order[wake] and order[start].
    const std::uint64_t written = shared(memory_.cursors->written_bytes).load(std::memory_order_seq_cst);
    if (written - position_ > memory_.capacity_bytes) [[unlikely]] {
      damaged_ = true;
      return 0;
    }
    written_ = written;
    return unread_bytes();
  }

  /// The next frame among those that refresh() saw. Nothing if there is none, or if it is damaged().
  [[gnu::always_inline]] std::optional<Frame> peek() {
    if (position_ == written_) return std::nullopt;
    const Frame frame = peek_inline();
    if (frame.body.data() == nullptr) [[unlikely]]
      return damage();
    if ((frame.kind & kSpilled) != 0) [[unlikely]]
      return follow_spill(frame);
    return Frame{frame.kind, {frame.body.data(), frame.body.size()}, frame.end};
  }

  /// The same for a tight loop, which leaves the rest to peek(): a spilled frame keeps kSpilled in its kind,
  /// and none or a damaged one has kind 0.
  [[gnu::always_inline]] Frame peek_inline() const {
    if (position_ == written_) return {};
    const std::byte* start = memory_.at(position_);
    const FrameHeader header = read_once(*reinterpret_cast<const FrameHeader*>(start));
    const std::size_t body_bytes = std::size_t{header.size_bytes} - sizeof header;
    const std::size_t stride = stride_of(body_bytes);
    if (body_bytes > kMaxInlineBytes || stride > unread_bytes()) [[unlikely]]
      return {};
    return {header.kind, {start + sizeof header, body_bytes}, position_ + stride};
  }

  void pop(const Frame& frame) { position_ = frame.end; }

  /// What is unread before the ring's end, as if it were all frames of one size. The caller checks that.
  template <class Whole>
  std::span<const Whole> peek_as() const {
    const std::size_t bytes = std::min(unread_bytes(), memory_.bytes_to_end(position_));
    return {reinterpret_cast<const Whole*>(memory_.at(position_)), bytes / sizeof(Whole)};
  }
  void pop_bytes(std::size_t bytes) { position_ += bytes; }

  /// Call after popping `bytes`. A line that the writer has yet to fill would only be fetched to be taken
  /// back.
  template <std::size_t kAheadBytes>
  [[gnu::always_inline]] void prefetch(std::size_t bytes) const {
    if (unread_bytes() > kAheadBytes)
      prefetch_ahead<Intent::kRead, kAheadBytes>(memory_.at(position_), bytes);
  }

  /// Lets the writer reuse all that was popped.
  void release() {
    // order[frame-read]
    shared(memory_.cursors->released_bytes).store(position_, std::memory_order_release);
  }

  bool damaged() const { return damaged_; }
  std::uint64_t position() const { return position_; }
  std::size_t unread_bytes() const { return written_ - position_; }
  const RingMemory& memory() const { return memory_; }

 private:
  std::optional<Frame> follow_spill(const Frame frame) {
    const auto spilled = frame.fixed<SpillReference>();
    const std::size_t area = memory_.spill.size();
    if (!spilled || spilled->offset > area || spilled->offset % kFrameAlignment != 0 ||
        spilled->size_bytes > area - spilled->offset) {
      return damage();
    }
    return Frame{frame.kind & ~kSpilled, memory_.spill.subspan(spilled->offset, spilled->size_bytes),
                 frame.end};
  }

  std::nullopt_t damage() {
    damaged_ = true;
    return std::nullopt;
  }

  RingMemory memory_;
  std::uint64_t position_ = 0;
  std::uint64_t written_ = 0;
  bool damaged_ = false;
};

}  // namespace tuowei2::layout
