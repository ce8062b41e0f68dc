#include "os/mapping.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <boost/interprocess/mapped_region.hpp>

#include "tuowei2/error.hpp"

namespace tuowei2::os {
namespace {

namespace ipc = boost::interprocess;

struct Mappable {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const { return {.handle = fd, .is_xsi = false}; }
};

}  // namespace

Mapping::Mapping() = default;
Mapping::Mapping(Mapping&&) noexcept = default;
Mapping& Mapping::operator=(Mapping&&) noexcept = default;
Mapping::~Mapping() = default;

Mapping::Mapping(int fd, std::size_t size_bytes, Access access) {
  try {
    const ipc::mode_t mode = access == Access::kReadOnly ? ipc::read_only : ipc::read_write;
    region_ = std::make_unique<ipc::mapped_region>(Mappable{fd}, mode, 0, size_bytes);
  } catch (const ipc::interprocess_exception& failure) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("cannot map {} bytes: {}", size_bytes, failure.what())};
  }
  bytes_ = {static_cast<std::byte*>(region_->get_address()), size_bytes};
}

Descriptor make_sealed_memory(const std::string& name, std::size_t size_bytes) {
  Descriptor memory = Descriptor::checked(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING),
                                          "make shared memory");
  if (::ftruncate(memory.get(), static_cast<off_t>(size_bytes)) != 0) throw_errno("size shared memory");
  if (::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_errno("seal shared memory");
  }
  return memory;
}

Mapping map_sealed_memory(int fd, std::size_t size_bytes, Access access) {
  // The seals come first: once they are seen, the size cannot change. A huge-page memfd can be sealed too,
  // but faults when the pool is empty.
  const int seals = ::fcntl(fd, F_GET_SEALS);
  struct stat file{};
  struct statfs system{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(fd, &file) != 0 || ::fstatfs(fd, &system) != 0 ||
      system.f_type != TMPFS_MAGIC || static_cast<std::size_t>(file.st_size) != size_bytes) {
    throw Error{TUOWEI2_DAMAGED,
                fmt::format("the shared memory is not a sealed memfd of {} bytes", size_bytes)};
  }
  return Mapping{fd, size_bytes, access};
}

void discard_pages(std::span<std::byte> pages) {
  if (!pages.empty()) ::madvise(pages.data(), pages.size(), MADV_REMOVE);
}

}  // namespace tuowei2::os
