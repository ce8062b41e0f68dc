// Being a guest in someone else's process: its forks and its signals.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <thread>

#include "os/descriptor.hpp"

namespace tuowei2::client {

/// Rises in the child of each fork.
inline std::atomic<std::uint32_t> fork_count = 0;

/// Remembers the process that made it. What belongs to a parent is never used or destroyed in the child: its
/// threads are gone, its locks may be held, and its descriptors are closed.
class ProcessMark {
 public:
  ProcessMark();
  bool forked() const { return fork_count.load(std::memory_order_relaxed) != forks_; }
  /// Throws TUOWEI2_FORKED in a child.
  void check() const {
    if (forked()) [[unlikely]]
      throw_forked();
  }

 private:
  [[noreturn]] static void throw_forked();

  std::uint32_t forks_;
};

/// While it lives, a forked child closes its copy of the descriptor, which would hide the parent's death.
class ClosedInChild {
 public:
  explicit ClosedInChild(int descriptor);
  ClosedInChild(const ClosedInChild&) = delete;
  ClosedInChild& operator=(const ClosedInChild&) = delete;
  ~ClosedInChild();

 private:
  int descriptor_;
};

/// While it lives, a forked child sees these bytes as zero, which stops inline code that has no other check.
class ZeroedInChild {
 public:
  explicit ZeroedInChild(std::span<std::byte> bytes);
  ZeroedInChild(const ZeroedInChild&) = delete;
  ZeroedInChild& operator=(const ZeroedInChild&) = delete;
  ~ZeroedInChild();

 private:
  std::byte* start_;
};

/// Owns a descriptor that no child keeps.
class PrivateDescriptor {
 public:
  explicit PrivateDescriptor(os::Descriptor descriptor) : descriptor_{std::move(descriptor)} {}

  int get() const { return descriptor_.get(); }
  /// Keeps the number, so that other threads may go on using it.
  void redirect_to(const os::Descriptor& other) const;

 private:
  os::Descriptor descriptor_;
  ClosedInChild closed_in_child_{descriptor_.get()};
};

/// With signals blocked, so that the host's own threads get them. Throws Error.
std::thread start_thread(const char* name, std::function<void()> body);
/// Joins it, unless it is this very thread.
void finish_thread(std::thread& thread);

}  // namespace tuowei2::client
