#include "sim/plan.hpp"

#include <algorithm>

namespace tuowei2::sim {
namespace {

using namespace std::chrono_literals;

struct KnownPattern {
  std::string_view text;
  unsigned events;
};
constexpr KnownPattern kKnownPatterns[] = {
    {">", 0b111},          {"*.*", 0b111},           {"order.*", 0b011}, {"order.>", 0b011},
    {"order.paid", 0b010}, {"order.created", 0b001}, {"*.login", 0b100}};

GroupSettings draw_group_settings(Chance& chance) {
  GroupSettings settings{.on_dead = chance.one_of({OnDead::kContinue, OnDead::kContinue, OnDead::kHold})};
  if (chance.happens(0.4)) settings.limits = draw_limits(chance);
  if (chance.happens(0.1)) settings.max_waiting_keys = chance.from_to(1, 3);
  if (chance.happens(0.15)) {
    settings.max_backlog_bytes = chance.one_of({300, 2000, 20'000});
    settings.overflow = chance.one_of({Overflow::kBlock, Overflow::kDrop});
  }
  return settings;
}

config::Settings draw_settings(Chance& chance) {
  config::Settings settings;
  settings.segment_bytes = chance.one_of({16, 16, 32, 128}) << 10;
  settings.keep_segments = chance.from_to(1, 3);
  settings.fsync = chance.happens(0.25) ? config::Fsync::kAlways : config::Fsync::kBatch;
  settings.fsync_interval = chance.one_of<Duration>({2ms, 20ms, 100ms});
  settings.max_payload_bytes = kMaxPayloadBytes;
  settings.dedup_window = chance.one_of<Duration>({30ms, 1h, 1h});
  if (settings.dedup_window < 1s) settings.max_dedup_ids = chance.one_of({2, 1000});
  settings.heartbeat_interval = chance.one_of<Duration>({20ms, 50ms, 50ms, 10s});
  settings.group_defaults.ack_timeout = chance.one_of<Duration>({kNoAckTimeout, 30ms, 80ms, 3s});
  settings.group_defaults.backoff = chance.one_of<Duration>({0ms, 1ms, 10ms});
  settings.group_defaults.max_retry = chance.one_of({0U, 1U, 3U, kUnlimited});
  for (int left = chance.one_of({1, 1, 2, 3}); left > 0; --left) {
    settings.groups.push_back(
        {"g" + std::to_string(settings.groups.size()), draw_patterns(chance), draw_group_settings(chance)});
  }
  return settings;
}

}  // namespace

unsigned events_of(std::span<const std::string> patterns) {
  unsigned events = 0;
  for (const std::string& pattern : patterns) {
    events |= std::ranges::find(kKnownPatterns, pattern, &KnownPattern::text)->events;
  }
  return events;
}

std::vector<std::string> draw_patterns(Chance& chance) {
  std::vector<std::string> patterns(chance.from_to(1, 2));
  for (std::string& pattern : patterns)
    pattern = kKnownPatterns[chance.below(std::size(kKnownPatterns))].text;
  return patterns;
}

Limits draw_limits(Chance& chance) {
  return {.rate = chance.one_of({kNoRateLimit, kNoRateLimit, 200.0, 1000.0, 20'000.0}),
          .burst = chance.one_of({1, 2, 5, 40}),
          .concurrency = chance.one_of({1, 2, 3, 16})};
}

Plan::Plan(Chance& chance, Plant plant) : plant{plant}, settings{draw_settings(chance)} {
  follows_every_message = chance.happens(0.6);
  length = chance.one_of<Duration>({5ms, 40ms, 150ms, 400ms});
  step_time = chance.one_of<Duration>({0us, 2us, 30us});
  disk_time = chance.one_of<Duration>({50us, 1ms, 4ms});
  disk_delay = chance.one_of({0.0, 0.2, 0.5});
  interleaving = chance.one_of({0.0, 0.1, 0.6});

  senders = chance.from_to(1, 3);
  bursts = chance.from_to(2, 10);
  burst_length = chance.one_of({1, 4, 10, 10, 30});
  keys = chance.one_of({1, 2, 4, 30});
  payload_bytes = chance.one_of({16, 100, 100, 3000});
  keyless = chance.one_of({0.0, 0.0, 0.3, 1.0});
  tracked = chance.one_of({0.0, 0.2, 0.9});
  deduplicated = chance.one_of({0.0, 0.0, 0.3});
  spilled = chance.happens(0.04) ? 0.1 : 0;
  if (chance.happens(0.01)) {
    // Enough to fill a ring.
    payload_bytes = 64'000;
    burst_length = 60;
    senders = 1;
    bursts = 2;
  }

  handler_time = chance.one_of<Duration>({0us, 100us, 3ms});
  slow = chance.one_of({0.0, 0.0, 0.05});
  retries = chance.one_of({0.0, 0.1, 0.3});
  fatal = chance.one_of({0.0, 0.0, 0.1});
  poisonous = chance.one_of({0.0, 0.0, 0.0, 0.03});
  instance_limits = chance.one_of({0.0, 0.5, 1.0});

  const double breadth = chance.one_of({0.1, 0.3, 0.7});
  faults.push_back(Fault::kJoin);
  for (int fault = 0; fault < static_cast<int>(Fault::kCount); ++fault) {
    if (chance.happens(breadth)) faults.push_back(static_cast<Fault>(fault));
  }
  fault_gap = 2 * length / chance.one_of({2, 6, 16});
  if (chance.happens(0.4)) {
    command_gap = 2 * length / chance.one_of({3, 12});
    has_scratch_group = chance.happens(0.5);
  }
}

}  // namespace tuowei2::sim
