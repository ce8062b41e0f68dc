#include "client/registration.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "client/c_text.hpp"
#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::client {
namespace {

/// 0 is unset and TUOWEI2_NONE is zero. What the type cannot hold becomes its maximum, which is either
/// unlimited or refused by check().
template <class Number>
std::optional<Number> option_number(std::int64_t given, std::string_view name) {
  if (given == 0) return std::nullopt;
  if (given < TUOWEI2_NONE) throw Error{TUOWEI2_INVALID, fmt::format("{} must not be negative", name)};
  if (given == TUOWEI2_NONE) return Number{0};
  return static_cast<Number>(
      std::min<std::uint64_t>(static_cast<std::uint64_t>(given), std::numeric_limits<Number>::max()));
}

std::optional<Duration> option_time(std::int64_t given_ns, std::string_view name) {
  const auto count = option_number<Duration::rep>(given_ns, name);
  return count ? std::optional{Duration{*count}} : std::nullopt;
}

/// The C enumerations start at 1, and ours at 0.
template <class Choice>
std::optional<Choice> option_choice(std::uint32_t given) {
  return given == 0 ? std::nullopt : std::optional{static_cast<Choice>(std::min(given - 1, 0xffU))};
}

Limits option_limits(const tuowei2_limits& given) {
  return {.rate = given.rate == 0 ? std::nullopt : std::optional{given.rate},
          .burst = option_number<std::uint32_t>(given.burst, "burst"),
          .concurrency = option_number<std::uint32_t>(given.concurrency, "concurrency")};
}

StartPoint option_start(const tuowei2_subscribe_options& options) {
  static_assert(static_cast<int>(StartPoint::Kind::kTime) == TUOWEI2_FROM_TIME);
  StartPoint start{static_cast<StartPoint::Kind>(std::min(options.from, 0xffU))};
  if (start.kind == StartPoint::Kind::kId) start.id = static_cast<MessageId>(options.from_value);
  if (start.kind == StartPoint::Kind::kTime) start.time = WallTime{Duration{options.from_value}};
  return start;
}

}  // namespace

/// The pid alone repeats across containers.
std::string unique_instance_name() {
  const std::string_view program = program_invocation_short_name;
  return fmt::format("{}-{}-{:08x}", printable(program.substr(0, 32)), ::getpid(),
                     static_cast<std::uint32_t>(os::random_word()));
}

Registration make_registration(const tuowei2_subscribe_options& options, const config::Settings& settings) {
  Registration registration{
      .group = std::string{view_of(options.group)},
      .instance =
          options.instance.size != 0 ? std::string{view_of(options.instance)} : settings.instance_name,
      .temporary = options.temporary != 0,
      .keep_patterns = options.keep_patterns != 0,
      .wants_dead_letters = options.on_dead_letter != nullptr,
      .from = option_start(options),
      .weight = option_number<std::uint32_t>(options.weight, "weight").value_or(settings.weight),
      .heartbeat_interval = option_time(options.heartbeat_interval_ns, "heartbeat-interval-ms")
                                .value_or(settings.heartbeat_interval),
      .limits = option_limits(options.limits),
      .group_settings = {
          .limits = option_limits(options.group_limits),
          .max_backlog_bytes = option_number<std::uint64_t>(options.max_backlog_bytes, "max-backlog"),
          .overflow = option_choice<Overflow>(options.overflow),
          .max_waiting_keys = option_number<std::uint32_t>(options.max_waiting_keys, "max-waiting-keys"),
          .ack_timeout = option_time(options.ack_timeout_ns, "ack-timeout"),
          .max_retry = option_number<std::uint32_t>(options.max_retry, "max-retry"),
          .backoff = option_time(options.backoff_ns, "backoff"),
          .on_dead = option_choice<OnDead>(options.on_dead)}};
  if (options.ack_timeout_ns == TUOWEI2_UNLIMITED) registration.group_settings.ack_timeout = kNoAckTimeout;
  if (options.events == nullptr && options.event_count != 0) throw Error{TUOWEI2_INVALID, "events is null"};
  for (const tuowei2_bytes& event : std::span{options.events, options.event_count}) {
    registration.patterns.emplace_back(view_of(event));
  }
  if (registration.group.empty()) registration.group = group_of_instance(registration.instance);
  if (registration.group.empty()) {
    throw Error{
        TUOWEI2_INVALID,
        "the group is missing: give one, or an instance name such as inventory-service-01 that ends in "
        "-<digits>"};
  }
  if (registration.instance.empty()) registration.instance = unique_instance_name();
  check(registration);
  return registration;
}

}  // namespace tuowei2::client
