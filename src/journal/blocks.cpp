#include "journal/blocks.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace tuowei2::journal {
namespace {

constexpr std::size_t kMappedFromBytes = std::size_t{256} << 10;

}  // namespace

Blocks::Blocks(std::size_t at_least_bytes) {
  const std::size_t size = block_ceiling(at_least_bytes);
  void* memory = nullptr;
  if (size >= kMappedFromBytes) {
    memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc{};
    ::madvise(memory, size, MADV_HUGEPAGE);  // Only a hint.
  } else {
    memory = std::memset(::operator new(size, std::align_val_t{kBlockBytes}), 0, size);
  }
  bytes_ = {static_cast<std::byte*>(memory), size};
}

Blocks::~Blocks() {
  if (size() >= kMappedFromBytes) {
    ::munmap(data(), size());
  } else {
    ::operator delete(data(), std::align_val_t{kBlockBytes});
  }
}

}  // namespace tuowei2::journal
