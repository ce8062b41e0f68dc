#pragma once

#include <string_view>
#include <utility>

namespace tuowei2::os {

/// Throws Error{TUOWEI2_SYSTEM}: "cannot <action>: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action);

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_{fd} {}
  Descriptor(Descriptor&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  /// Owns what a system call returned, or throws for its failure.
  static Descriptor checked(int fd, std::string_view action);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A non-blocking eventfd.
Descriptor make_event();
void signal_event(int fd);
void clear_event(int fd);

}  // namespace tuowei2::os
