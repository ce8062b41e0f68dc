#include "model/settings.hpp"

#include <fmt/core.h>

#include "model/limits.hpp"
#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2 {
namespace {

using namespace std::chrono_literals;

template <class T>
void replace_if_set(std::optional<T>& lower, const std::optional<T>& upper) {
  if (upper) lower = upper;
}

void require(bool holds, const std::string& rule) {
  if (!holds) throw Error{TUOWEI2_INVALID, rule};
}

bool in_range(Duration duration) { return duration >= 0s && duration <= kMaxDuration; }

}  // namespace

GroupSettings built_in_group_settings() {
  return {.limits = {.rate = kNoRateLimit, .concurrency = kUnlimited},
          .max_backlog_bytes = std::uint64_t{4} << 30,
          .overflow = Overflow::kBlock,
          .max_waiting_keys = 250'000,
          .ack_timeout = 3s,
          .max_retry = 5,
          .backoff = 2s,
          .on_dead = OnDead::kContinue};
}

Limits overlay(Limits lower, const Limits& upper) {
  replace_if_set(lower.rate, upper.rate);
  replace_if_set(lower.burst, upper.burst);
  replace_if_set(lower.concurrency, upper.concurrency);
  return lower;
}

GroupSettings overlay(GroupSettings lower, const GroupSettings& upper) {
  lower.limits = overlay(lower.limits, upper.limits);
  replace_if_set(lower.max_backlog_bytes, upper.max_backlog_bytes);
  replace_if_set(lower.overflow, upper.overflow);
  replace_if_set(lower.max_waiting_keys, upper.max_waiting_keys);
  replace_if_set(lower.ack_timeout, upper.ack_timeout);
  replace_if_set(lower.max_retry, upper.max_retry);
  replace_if_set(lower.backoff, upper.backoff);
  replace_if_set(lower.on_dead, upper.on_dead);
  return lower;
}

void check(const Limits& limits) {
  require(limits.rate.value_or(1) > 0, "rate must be above 0: to stop a group, pause it");
  require(limits.burst != 0U, "burst must be at least 1");
  require(limits.concurrency != 0U, "concurrency must be at least 1: to stop a group, pause it");
}

void check_instance_limits(const Limits& limits) {
  check(limits);
  if (limits.concurrency > kMaxConcurrency) {
    throw Error{TUOWEI2_LIMIT,
                fmt::format("an instance's concurrency is limited to {}: add instances", kMaxConcurrency)};
  }
}

void check(const GroupSettings& settings) {
  check(settings.limits);
  require(settings.max_backlog_bytes != 0U, "max-backlog must be above 0");
  require(settings.max_waiting_keys != 0U, "max-waiting-keys must be at least 1");
  require(settings.overflow <= Overflow::kDrop, "overflow must be block or drop");
  require(settings.on_dead <= OnDead::kHold, "on-dead must be continue or hold");
  require(in_range(settings.ack_timeout.value_or(0s)), "ack-timeout must be off, or at most a year");
  require(in_range(settings.backoff.value_or(0s)), "backoff must be between 0 and a year");
}

void check_patterns(std::span<const std::string> patterns) {
  if (patterns.size() > kMaxPatterns) {
    throw Error{TUOWEI2_LIMIT, fmt::format("a group is limited to {} patterns: use wildcards", kMaxPatterns)};
  }
  for (const std::string& pattern : patterns) check_pattern(pattern);
}

void check(const Registration& registration) {
  check_name("group", registration.group);
  check_name("instance name", registration.instance);
  check_patterns(registration.patterns);
  require(registration.weight >= 1 && registration.weight <= kMaxWeight,
          fmt::format("weight must be between 1 and {}", kMaxWeight));
  require(registration.heartbeat_interval >= 1ms && in_range(registration.heartbeat_interval),
          "heartbeat-interval-ms must be at least 1, and at most a year");
  require(registration.from.kind <= StartPoint::Kind::kTime, "from must be earliest, an id or a time");
  check_instance_limits(registration.limits);
  check(registration.group_settings);
}

}  // namespace tuowei2
