#include "core/router.hpp"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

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
  // With thousands of events the cost of a lookup is its cache misses, so the table holds only small places,
  // and each route is kept once.
  struct Known {
    std::string event;
    const Route* route;
  };
  struct ByEvent : TextHash {
    using TextHash::operator();
    std::size_t operator()(std::uint16_t place) const { return (*this)((*known)[place].event); }
    bool operator()(std::uint16_t left, std::uint16_t right) const { return left == right; }
    bool operator()(std::string_view event, std::uint16_t place) const {
      return same_text(event, (*known)[place].event);
    }
    const std::vector<Known>* known;
  };
  static constexpr std::size_t kMaxKnown = 50'000;
  std::set<Route> routes;
  std::vector<Known> known;
  boost::unordered_flat_set<std::uint16_t, ByEvent, ByEvent> places{0, {{}, &known}, {{}, &known}};

  void forget_events() {
    places.clear();
    known.clear();
    routes.clear();
  }

  const Known& learn(std::string_view event) {
    if (known.size() == kMaxKnown) forget_events();
    known.push_back({std::string{event}, &*routes.insert(compute(event)).first});
    places.insert(static_cast<std::uint16_t>(known.size() - 1));
    return known.back();
  }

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
  tables_ = std::make_unique<Tables>();
  last_route_ = nullptr;
}

void Router::add(Group* subscriber, std::span<const std::string> patterns) {
  for (const std::string& pattern : patterns) {
    tables_->subscriptions[pattern.substr(0, pattern.find_first_of("*>"))].push_back(
        {pattern, tables_->subscribers.size()});
  }
  tables_->subscribers.push_back(subscriber);
  tables_->forget_events();
  last_route_ = nullptr;
}

const Router::Route& Router::look_up(std::string_view event) {
  // Takes a copy, which cannot change after it is checked.
  const auto meet = [&](const std::string& copy) -> const Tables::Known& {
    if (const auto place = tables_->places.find(std::string_view{copy}); place != tables_->places.end())
      return tables_->known[*place];
    check_event(copy);
    if (events_seen_.size() < kMaxEventsSeen) events_seen_.emplace(copy);
    return tables_->learn(copy);
  };
  const auto place = tables_->places.find(event);
  const Tables::Known& known =
      place != tables_->places.end() ? tables_->known[*place] : meet(std::string{event});
  last_event_ = known.event;
  last_route_ = known.route;
  return *last_route_;
}

}  // namespace tuowei2::core
