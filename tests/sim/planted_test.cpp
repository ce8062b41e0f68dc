// The simulator and the checker must fail when the product misbehaves.
#include <gtest/gtest.h>

#include <algorithm>

#include "sim/simulation.hpp"

namespace tuowei2::sim {
namespace {

using checker::Broken;

/// Whether `plant` fails some seed in the way that `shows` looks for, and that seed passes without it.
bool is_caught(Plant plant, const std::function<bool(const Outcome&)>& shows) {
  Simulator simulator;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    if (shows(simulator.run(seed, {.plant = plant}))) return simulator.run(seed, {}).ok();
  }
  return false;
}

bool is_caught_as(Plant plant, Broken rule) {
  return is_caught(plant, [&](const Outcome& outcome) {
    return outcome.failure.empty() &&
           std::ranges::count(outcome.verdict.violations, rule, &checker::Violation::rule) > 0;
  });
}

TEST(Simulator, catches_a_message_that_escapes_its_keys_order) {
  EXPECT_TRUE(is_caught_as(Plant::kChangedKey, Broken::kKeyOrder));
}

TEST(Simulator, catches_a_lost_message) { EXPECT_TRUE(is_caught_as(Plant::kLostSend, Broken::kLost)); }

TEST(Simulator, catches_a_rate_overshoot) { EXPECT_TRUE(is_caught_as(Plant::kDoubledRate, Broken::kRate)); }

TEST(Simulator, catches_a_concurrency_overshoot) {
  EXPECT_TRUE(is_caught_as(Plant::kDoubledConcurrency, Broken::kConcurrency));
}

TEST(Simulator, catches_a_lost_wake_up) {
  EXPECT_TRUE(is_caught(Plant::kLostSignal, [](const Outcome& outcome) {
    return outcome.failure.starts_with("it does not drain");
  }));
}

TEST(Simulator, a_seed_replays_the_same_whatever_ran_before) {
  const auto steps_of = [](const Outcome& outcome) {
    std::vector<std::pair<Duration, std::size_t>> steps;
    steps.reserve(outcome.history.size());
    for (const checker::Event& event : outcome.history) steps.emplace_back(event.time, event.what.index());
    return steps;
  };
  Simulator used;
  for (std::uint64_t seed = 1; seed <= 25; ++seed) {
    EXPECT_EQ(steps_of(used.run(seed, {})), steps_of(Simulator{}.run(seed, {}))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tuowei2::sim
