#pragma once

#include <algorithm>
#include <vector>

#include "journal/blocks.hpp"

namespace tuowei2::journal {

/// Buffers to read extents into. Those of the usual size are reused, and lie several to a large page, which
/// the system pins for a read far faster than many small ones. For one thread.
class BufferPool {
 public:
  /// Back in the pool when its last copy goes.
  using Buffer = std::shared_ptr<const std::span<std::byte>>;

  explicit BufferPool(std::uint64_t usual_extent_bytes);

  /// An extent may start anywhere in a block.
  std::uint64_t buffer_bytes(std::uint64_t extent_bytes) const {
    return std::max(usual_bytes_, block_ceiling(extent_bytes) + kBlockBytes);
  }
  Buffer take(std::uint64_t extent_bytes);
  /// Returns to the system what is wholly unused.
  void trim();
  bool empty() const { return slabs_.empty(); }

 private:
  using Slab = std::vector<Buffer>;

  std::uint64_t usual_bytes_;
  std::vector<Slab> slabs_;
};

}  // namespace tuowei2::journal
