#include "os/foreign_descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

namespace tuowei2::os {
namespace {

// No question here reaches a file system.

bool is_shared_memory(int fd) { return ::fcntl(fd, F_GET_SEALS) >= 0; }

bool has_socket_option(int fd, int option, int wanted) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 && value == wanted;
}

/// Unread bytes can carry descriptors, which are closed with the socket.
bool is_spent_unix_stream(int fd) {
  pollfd ended{.fd = fd, .events = POLLRDHUP};
  int unread = 0;
  return has_socket_option(fd, SO_DOMAIN, AF_UNIX) && has_socket_option(fd, SO_TYPE, SOCK_STREAM) &&
         ::poll(&ended, 1, 0) == 1 && (ended.revents & POLLRDHUP) != 0 &&
         ::ioctl(fd, FIONREAD, &unread) == 0 && unread == 0;
}

}  // namespace

ForeignDescriptor::~ForeignDescriptor() {
  if (!descriptor_ || is_pidfd() || is_shared_memory(get()) || is_spent_unix_stream(get())) return;
  try {
    std::thread{[](Descriptor /*closed_here*/) {}, std::move(descriptor_)}.detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with no thread, it has been closed here.
  }
}

bool ForeignDescriptor::is_pidfd() const {
  // Signal 0 is never sent.
  return ::syscall(SYS_pidfd_send_signal, get(), 0, nullptr, 0) == 0 || errno != EBADF;
}

}  // namespace tuowei2::os
