#pragma once

#include <memory>

#include "model/snapshot.hpp"

namespace tuowei2::core {
class Observer;
}

namespace tuowei2::supervisor::http {

/// Serves the Site from one thread of its own, which sleeps while nobody asks. A connection carries one
/// request, and is bounded in bytes and in time; a slow one holds up no other.
class Server {
 public:
  /// Throws Error if it cannot listen at `host:port`.
  Server(const std::string& address, core::Observer& log);
  ~Server();

  /// Readable while a request awaits show().
  int descriptor() const;
  void show(Snapshot snapshot);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace tuowei2::supervisor::http
