#pragma once

#include <memory>
#include <string>

#include "model/types.hpp"

namespace tuowei2::core {

/// Finds the subscribers of an event, and remembers the answer.
class Router {
 public:
  /// Subscribers, by the numbers that add() gave them, in rising order.
  using Route = std::vector<std::uint32_t>;

  Router();
  ~Router();

  void clear();
  void add(std::uint32_t subscriber, std::span<const std::string> patterns);

  /// Valid until the next call. Throws Error if `event` is no valid event.
  const Route& route(std::string_view event) {
    if (last_route_ != nullptr && event == last_event_) [[likely]]
      return *last_route_;
    return look_up(event);
  }

 private:
  struct Tables;

  const Route& look_up(std::string_view event);

  std::unique_ptr<Tables> tables_;
  std::string_view last_event_;
  const Route* last_route_ = nullptr;
};

}  // namespace tuowei2::core
