#pragma once

#include <functional>
#include <memory>

#include "model/snapshot.hpp"

namespace tuowei2::supervisor::http {

/// Turns the bytes of a request's head into the bytes of its response. It touches no socket.
class Site {
 public:
  /// `look` gives null if the supervisor's loop does not answer.
  explicit Site(std::function<const Snapshot*()> look);
  ~Site();

  std::string respond(std::string_view head);

 private:
  class Router;
  std::unique_ptr<Router> router_;
};

}  // namespace tuowei2::supervisor::http
