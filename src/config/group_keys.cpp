#include "config/group_keys.hpp"

#include <array>

#include "config/values.hpp"

namespace tuowei2::config {
namespace {

using enum GroupKey::Scope;

template <class Value, class Format>
std::string shown(const std::optional<Value>& value, const Format& format) {
  return value ? std::string{format(*value)} : std::string{};
}

constexpr auto kGroupKeys = std::to_array<GroupKey>({
    {"rate", kLimit, "Handlers started per second, or unlimited",
     [](std::string_view text, GroupSettings& to) { to.limits.rate = parse_rate(text); },
     [](const GroupSettings& from) { return shown(from.limits.rate, format_rate); }},
    {"burst", kLimit, "Starts that may run ahead of the rate",
     [](std::string_view text, GroupSettings& to) { to.limits.burst = parse_count(text, 1, kUnlimited - 1); },
     [](const GroupSettings& from) { return shown(from.limits.burst, format_count_or_unlimited); }},
    {"concurrency", kLimit, "Handlers running at once",
     [](std::string_view text, GroupSettings& to) {
       to.limits.concurrency = parse_count_or_unlimited(text, 1);
     },
     [](const GroupSettings& from) { return shown(from.limits.concurrency, format_count_or_unlimited); }},
    {"max-backlog", kPolicy, "The size of backlog at which overflow applies, such as 4GB",
     [](std::string_view text, GroupSettings& to) { to.max_backlog_bytes = parse_size(text, 1, 1ULL << 50); },
     [](const GroupSettings& from) { return shown(from.max_backlog_bytes, format_size); }},
    {"overflow", kPolicy, "At max-backlog: block senders, or drop the message for this group",
     [](std::string_view text, GroupSettings& to) {
       to.overflow = static_cast<Overflow>(parse_word(text, {"block", "drop"}));
     },
     [](const GroupSettings& from) {
       return shown(from.overflow,
                    [](Overflow policy) { return policy == Overflow::kBlock ? "block" : "drop"; });
     }},
    {"max-waiting-keys", kPolicy, "Keys that may wait without delaying the others",
     [](std::string_view text, GroupSettings& to) {
       to.max_waiting_keys = parse_count(text, 1, 1'000'000'000);
     },
     [](const GroupSettings& from) { return shown(from.max_waiting_keys, format_count_or_unlimited); }},
    {"ack-timeout", kPolicy, "How long a handler may run, such as 3s, or off",
     [](std::string_view text, GroupSettings& to) {
       to.ack_timeout =
           is_word(text, "off") ? kNoAckTimeout : parse_duration(text, std::chrono::milliseconds{1});
     },
     [](const GroupSettings& from) {
       return from.ack_timeout == kNoAckTimeout ? "off" : shown(from.ack_timeout, format_duration);
     }},
    {"max-retry", kPolicy, "Retries before a message is a dead letter, or unlimited",
     [](std::string_view text, GroupSettings& to) { to.max_retry = parse_count_or_unlimited(text, 0); },
     [](const GroupSettings& from) { return shown(from.max_retry, format_count_or_unlimited); }},
    {"backoff", kPolicy, "The first retry's delay, such as 2s; each later one doubles it",
     [](std::string_view text, GroupSettings& to) { to.backoff = parse_duration(text); },
     [](const GroupSettings& from) { return shown(from.backoff, format_duration); }},
    {"on-dead", kPolicy, "After a dead letter: continue with its key, or hold the key",
     [](std::string_view text, GroupSettings& to) {
       to.on_dead = static_cast<OnDead>(parse_word(text, {"continue", "hold"}));
     },
     [](const GroupSettings& from) {
       return shown(from.on_dead,
                    [](OnDead policy) { return policy == OnDead::kHold ? "hold" : "continue"; });
     }},
});

}  // namespace

std::span<const GroupKey> group_keys() { return kGroupKeys; }

}  // namespace tuowei2::config
