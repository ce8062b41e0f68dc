#pragma once

#include "journal/buffer_pool.hpp"
#include "journal/catalog.hpp"

namespace tuowei2::journal {

/// An extent in memory, checked, with its messages indexed. Each failure to read it throws.
class LoadedExtent {
 public:
  LoadedExtent(const Extent& extent, BufferPool& pool) : extent_{extent}, buffer_{pool.take(extent.bytes)} {}

  std::shared_ptr<File> open(Folder& folder) const;
  /// What to read from its segment.
  Request request(std::shared_ptr<File> segment) const;
  /// Checks what was read.
  void parse(const Folder& folder, std::uint64_t identity);
  /// All three steps, blocking.
  void load(Folder& folder, std::uint64_t identity);

  bool is_parsed() const { return !offsets_.empty(); }
  const Extent& extent() const { return extent_; }
  const std::byte* data() const { return buffer_->data(); }
  std::uint64_t buffer_bytes() const { return buffer_->size(); }
  std::span<const std::uint32_t> offsets() const { return offsets_; }
  const layout::MessageHeader& message_at(std::uint32_t offset) const {
    return *reinterpret_cast<const layout::MessageHeader*>(data() + offset);
  }
  /// The first message whose id is at least `id`, or null.
  const layout::MessageHeader* at_or_after(MessageId id) const;

 private:
  Extent extent_;
  BufferPool::Buffer buffer_;
  std::vector<std::uint32_t> offsets_;
};

}  // namespace tuowei2::journal
