#include "os/descriptor.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tuowei2/error.hpp"

namespace tuowei2::os {

void throw_errno(std::string_view action) {
  const int cause = errno;
  throw Error{TUOWEI2_SYSTEM, fmt::format("cannot {}: {}", action, std::generic_category().message(cause))};
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor Descriptor::checked(int fd, std::string_view action) {
  if (fd < 0) throw_errno(action);
  return Descriptor{fd};
}

Descriptor make_event() {
  return Descriptor::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd");
}

void signal_event(int fd) { ::eventfd_write(fd, 1); }

void clear_event(int fd) {
  eventfd_t ignored = 0;
  ::eventfd_read(fd, &ignored);
}

}  // namespace tuowei2::os
