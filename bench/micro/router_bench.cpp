#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "core/router.hpp"

namespace tuowei2::core {
namespace {

constexpr std::uint32_t kSubscribers = 100;

void add_subscribers(Router& router) {
  for (std::uint32_t subscriber = 0; subscriber < kSubscribers; ++subscriber) {
    const std::string patterns[]{fmt::format("service{}.*", subscriber), "audit.>"};
    router.add(nullptr, patterns);
  }
}

std::vector<std::string> make_events(std::size_t count) {
  std::vector<std::string> events(count);
  for (std::size_t i = 0; i < count; ++i) events[i] = fmt::format("service{}.event{}", i % kSubscribers, i);
  return events;
}

void route_known_events(benchmark::State& state) {
  Router router;
  add_subscribers(router);
  const std::vector<std::string> events = make_events(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    for (const std::string& event : events) benchmark::DoNotOptimize(router.route(event).size());
  }
}
BENCHMARK(route_known_events)->Arg(1)->Arg(100)->Arg(10'000);

void route_new_events(benchmark::State& state) {
  const std::vector<std::string> events = make_events(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    Router router;
    add_subscribers(router);
    for (const std::string& event : events) benchmark::DoNotOptimize(router.route(event).size());
  }
}
BENCHMARK(route_new_events)->Arg(10'000);

}  // namespace
}  // namespace tuowei2::core
