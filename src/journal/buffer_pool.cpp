#include "journal/buffer_pool.hpp"

namespace tuowei2::journal {
namespace {

constexpr std::uint64_t kExtentsPerSlab = 8;  // One fewer fit, with their spare blocks.

BufferPool::Buffer part_of(std::shared_ptr<Blocks> blocks, std::size_t offset, std::size_t bytes) {
  const std::span<std::byte> part = blocks->bytes().subspan(offset, bytes);
  const auto owner =
      std::make_shared<std::pair<std::shared_ptr<Blocks>, std::span<std::byte>>>(std::move(blocks), part);
  return {owner, &owner->second};
}

bool is_unused(const BufferPool::Buffer& buffer) { return buffer.use_count() == 1; }

}  // namespace

BufferPool::BufferPool(std::uint64_t usual_extent_bytes)
    : usual_bytes_{block_ceiling(usual_extent_bytes) + kBlockBytes} {}

BufferPool::Buffer BufferPool::take(std::uint64_t extent_bytes) {
  const std::uint64_t bytes = buffer_bytes(extent_bytes);
  if (bytes != usual_bytes_) return part_of(std::make_shared<Blocks>(bytes), 0, bytes);
  for (const Slab& slab : slabs_) {
    if (const auto unused = std::ranges::find_if(slab, is_unused); unused != slab.end()) return *unused;
  }
  const auto blocks = std::make_shared<Blocks>(kExtentsPerSlab * (bytes - kBlockBytes));
  Slab& slab = slabs_.emplace_back();
  for (std::size_t offset = 0; offset + bytes <= blocks->size(); offset += bytes) {
    slab.push_back(part_of(blocks, offset, bytes));
  }
  return slab.front();
}

void BufferPool::trim() {
  std::erase_if(slabs_, [](const Slab& slab) { return std::ranges::all_of(slab, is_unused); });
}

}  // namespace tuowei2::journal
