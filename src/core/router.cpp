#include "core/router.hpp"

#include <algorithm>

#include "core/flat_map.hpp"
#include "core/hashing.hpp"
#include "model/names.hpp"

namespace tuowei2::core {

struct Router::Tables {
  struct TextHash {
    using is_transparent = void;
    using is_avalanching = void;
    std::size_t operator()(std::string_view text) const { return hash_text(text, 0); }
  };
  template <class Value>
  using ByText = FlatMap<std::string, Value, TextHash, std::equal_to<>>;

  struct Subscription {
    std::string pattern;
    std::size_t subscriber;
  };

  std::vector<Group*> subscribers;

  /// By the text before the first wildcard, so that an event meets only the patterns that begin as it does.
  ByText<std::vector<Subscription>> subscriptions;
  ByText<Route> routes;

  Route compute(std::string_view event) const {
    std::vector<std::size_t> found;
    for (std::size_t length = 0; length <= event.size(); ++length) {
      if (length != 0 && length != event.size() && event[length - 1] != '.') continue;
      const auto candidates = subscriptions.find(event.substr(0, length));
      if (candidates == subscriptions.end()) continue;
      for (const Subscription& candidate : candidates->second) {
        if (matches(candidate.pattern, event)) found.push_back(candidate.subscriber);
      }
    }
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    Route route;
    for (const std::size_t place : found) route.push_back(subscribers[place]);
    return route;
  }
};

Router::Router() : tables_{std::make_unique<Tables>()} {}
Router::~Router() = default;

void Router::clear() {
  *tables_ = {};
  last_route_ = nullptr;
}

void Router::add(Group* subscriber, std::span<const std::string> patterns) {
  for (const std::string& pattern : patterns) {
    tables_->subscriptions[pattern.substr(0, pattern.find_first_of("*>"))].push_back(
        {pattern, tables_->subscribers.size()});
  }
  tables_->subscribers.push_back(subscriber);
  tables_->routes.clear();
  last_route_ = nullptr;
}

const Router::Route& Router::look_up(std::string_view event) {
  constexpr std::size_t kMaxRemembered = 50'000;
  auto known = tables_->routes.find(event);
  if (known == tables_->routes.end()) {
    check_event(event);
    if (events_seen_.size() < kMaxEventsSeen) events_seen_.emplace(event);
    if (tables_->routes.size() >= kMaxRemembered) tables_->routes.clear();
    known = tables_->routes.emplace(event, tables_->compute(event)).first;
  }
  last_event_ = known->first;
  last_route_ = &known->second;
  return known->second;
}

}  // namespace tuowei2::core
