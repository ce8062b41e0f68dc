#pragma once

#include <memory>
#include <set>
#include <string>

#include "model/short_text.hpp"
#include "model/types.hpp"

namespace tuowei2::core {

class Group;

/// Finds the subscribers of an event, and remembers the answer.
class Router {
 public:
  /// In the order in which they were added. The router never looks inside one.
  using Route = std::vector<Group*>;

  Router();
  ~Router();

  void clear();
  void add(Group* subscriber, std::span<const std::string> patterns);

  /// Valid until the next call. Throws Error if `event` is no valid event. Its bytes may change meanwhile:
  /// the answer is for last_event().
  const Route& route(std::string_view event) {
    was_repeat_ = last_route_ != nullptr && same_text(event, last_event_);
    return was_repeat_ ? *last_route_ : look_up(event);
  }
  /// The router's own copy of what it last routed.
  std::string_view last_event() const { return last_event_; }
  /// Whether that was also the one before.
  bool was_repeat() const { return was_repeat_; }

  static constexpr std::size_t kMaxEventsSeen = 10'000;
  /// The first so many that were ever routed, whether or not to anyone.
  const std::set<std::string, std::less<>>& events_seen() const { return events_seen_; }

 private:
  struct Tables;

  const Route& look_up(std::string_view event);

  std::unique_ptr<Tables> tables_;
  std::set<std::string, std::less<>> events_seen_;
  std::string_view last_event_;
  const Route* last_route_ = nullptr;
  bool was_repeat_ = false;
};

}  // namespace tuowei2::core
