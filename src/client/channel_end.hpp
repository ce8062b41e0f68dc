// The client's end of a channel: what both engines do with its rings.
#pragma once

#include <utility>

#include "shm_layout/channel.hpp"

namespace tuowei2::client {

/// Borrowed. `max_payload_bytes` is what the channel was made with.
struct ChannelMemory {
  std::byte* base = nullptr;
  std::size_t max_payload_bytes = 0;
};

class ChannelEnd {
 public:
  ChannelEnd(layout::ChannelKind kind, const ChannelMemory& memory)
      : header{layout::ChannelShape::header(memory.base)},
        up{layout::ChannelShape{kind, memory.max_payload_bytes}.up(memory.base)},
        down{layout::ChannelShape{kind, memory.max_payload_bytes}.down(memory.base)},
        published_{up.position()},
        released_{down.position()} {}

  /// Pass seq_cst for order[start].
  [[gnu::always_inline]] void publish(std::memory_order order = std::memory_order_release) {
    if (published_ == up.position()) return;
    published_ = up.position();
    up.publish(order);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // order[nap]
    owes_wake_ = true;
  }

  [[gnu::always_inline]] std::optional<layout::Frame> peek() {
    if (down.unread_bytes() == 0 && down.refresh() == 0) return std::nullopt;
    return down.peek();
  }

  void pop(const layout::Frame& frame) {
    down.pop(frame);
    popped_bytes_ += frame.body.size();
  }

  /// Releasing seldom keeps the cursor's cache line with the supervisor. A spilled frame is due at once.
  bool release_is_due() const { return popped_bytes_ >= kReleaseBytes; }

  /// Lets the supervisor reuse the down ring before `position`.
  void release(std::uint64_t position) {
    if (position == released_) return;
    released_ = position;
    popped_bytes_ = 0;
    // order[frame-read], order[wake]
    layout::shared(header.down.released_bytes).store(position, std::memory_order_seq_cst);
    owes_wake_ = true;
  }

  /// Whether the caller must now write to the supervisor's eventfd.
  [[nodiscard]] bool take_wake() {
    if (!std::exchange(owes_wake_, false)) return false;
    const auto waiting = layout::shared(header.supervisor_waiting);
    return waiting.load(std::memory_order_seq_cst) != 0 && waiting.exchange(0) != 0;  // order[wake]
  }

  /// For a wait that ends on a release, whose load must not overtake the announcement: order[wake].
  std::uint64_t up_released() const {
    return layout::shared(header.up.released_bytes).load(std::memory_order_seq_cst);
  }

  layout::ChannelHeader& header;
  layout::RingWriter up;
  layout::RingReader down;

 private:
  static constexpr std::size_t kReleaseBytes = std::size_t{32} << 10;

  std::uint64_t published_;
  std::uint64_t released_;
  std::size_t popped_bytes_ = 0;
  bool owes_wake_ = false;
};

}  // namespace tuowei2::client
