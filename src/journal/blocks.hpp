#pragma once

#include <utility>

#include "journal/disk.hpp"

namespace tuowei2::journal {

/// Zeroed memory in whole, aligned blocks. A large one goes straight back to the system when it is freed.
class Blocks {
 public:
  Blocks() = default;
  explicit Blocks(std::size_t at_least_bytes);
  Blocks(Blocks&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  Blocks& operator=(Blocks other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Blocks();

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tuowei2::journal
