#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "os/descriptor.hpp"

namespace boost::interprocess {
class mapped_region;
}

namespace tuowei2::os {

enum class Access { kReadOnly, kReadWrite };

/// Owns a shared mapping of a file's first bytes.
class Mapping {
 public:
  Mapping();
  Mapping(int fd, std::size_t size_bytes, Access access);
  Mapping(Mapping&&) noexcept;
  Mapping& operator=(Mapping&&) noexcept;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }

 private:
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::span<std::byte> bytes_;
};

/// A zeroed memfd that nobody can resize or seal further.
Descriptor make_sealed_memory(const std::string& name, std::size_t size_bytes);

/// Maps a memfd that another process gave us. Throws unless it has this size and can never shrink, because
/// touching a missing page would be SIGBUS.
Mapping map_sealed_memory(int fd, std::size_t size_bytes, Access access);

/// Gives the pages of part of a writable memfd mapping back to the system. They read as zero afterwards.
void discard_pages(std::span<std::byte> pages);

}  // namespace tuowei2::os
