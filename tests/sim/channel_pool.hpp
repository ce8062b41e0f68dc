#pragma once

#include <cstring>

#include "journal/blocks.hpp"
#include "shm_layout/channel.hpp"

namespace tuowei2::sim {

/// Memory for channels, kept from seed to seed: fresh pages would cost more than all the rest.
class ChannelPool {
 public:
  explicit ChannelPool(std::size_t max_payload_bytes) : max_payload_bytes_{max_payload_bytes} {}

  layout::ChannelShape shape(layout::ChannelKind kind) const { return {kind, max_payload_bytes_}; }

  /// A new channel whose rings are empty at `position`. What they held before must never be read.
  std::byte* take(layout::ChannelKind kind, std::uint64_t position) {
    if (taken_ == blocks_.size()) blocks_.emplace_back(shape(layout::ChannelKind::kInstance).total_bytes());
    std::byte* memory = blocks_[taken_++].data();
    const std::size_t board_bytes = kind == layout::ChannelKind::kInstance ? layout::kBoardBytes : 8;
    std::memset(memory, 0, layout::kPageBytes + board_bytes);
    layout::ChannelHeader& header = layout::ChannelShape::header(memory);
    header.up = header.down = {position, position};
    return memory;
  }

  void take_all_back() { taken_ = 0; }

 private:
  std::size_t max_payload_bytes_;
  std::vector<journal::Blocks> blocks_;  // Each of the larger kind.
  std::size_t taken_ = 0;
};

}  // namespace tuowei2::sim
