#pragma once

#include "os/descriptor.hpp"

namespace tuowei2::os {

/// Owns a descriptor that another process chose, or can put descriptors into. Closing one can take as long as
/// that process likes: a socket may linger, and a file's server may not answer. Letting go of this never
/// blocks, because it leaves such a close to a thread of its own.
class ForeignDescriptor {
 public:
  ForeignDescriptor() = default;
  explicit ForeignDescriptor(Descriptor descriptor) : descriptor_{std::move(descriptor)} {}
  ForeignDescriptor(ForeignDescriptor&&) noexcept = default;
  ForeignDescriptor& operator=(ForeignDescriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~ForeignDescriptor();

  int get() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

  /// Ask before watching it, since even adding a file to an epoll set can wait for its server.
  bool is_pidfd() const;

 private:
  Descriptor descriptor_;
};

}  // namespace tuowei2::os
