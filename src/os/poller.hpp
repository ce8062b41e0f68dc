#pragma once

#include "model/types.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::os {

/// An epoll set. Each descriptor is known by a tag of the caller's.
class Poller {
 public:
  enum class Watch : std::uint8_t {
    kReadable,
    kEachSignal,  // Once for each time that it is written to, so it need never be read.
    kEachChange,  // Once for each time that it becomes readable or writable.
    kHangUp,      // Only once a socket has been shut down.
  };

  Poller();

  void add(int fd, Watch watch, std::uint64_t tag);
  /// Closing is not enough where another process has the same open file.
  void remove(int fd);

  /// The tags of those that are ready. They last until the next call.
  std::span<const std::uint64_t> poll() { return take(0); }
  /// The same, once one is ready or a signal has come.
  std::span<const std::uint64_t> wait() { return take(-1); }
  /// The same, once one is ready or `timeout` has passed.
  std::span<const std::uint64_t> wait(Duration timeout);

  /// Readable while one is ready.
  int descriptor() const { return epoll_.get(); }

 private:
  std::span<const std::uint64_t> take(int timeout_ms);

  Descriptor epoll_;
  std::vector<std::uint64_t> ready_;
};

}  // namespace tuowei2::os
