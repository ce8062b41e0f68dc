#include "config/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "model/names.hpp"

namespace tuowei2::config {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t scale;
};

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr auto kTimeUnits = std::to_array<Unit>({{"d", 86'400 * kSecond},
                                                 {"h", 3600 * kSecond},
                                                 {"m", 60 * kSecond},
                                                 {"s", kSecond},
                                                 {"ms", 1'000'000},
                                                 {"us", 1000},
                                                 {"ns", 1}});
constexpr auto kSizeUnits = std::to_array<Unit>(
    {{"TB", 1ULL << 40}, {"GB", 1ULL << 30}, {"MB", 1ULL << 20}, {"KB", 1ULL << 10}, {"B", 1}});
constexpr std::string_view kNumberCharacters = "0123456789.";

[[noreturn]] void refuse_value(std::string_view text, std::string_view complaint) {
  throw Error{TUOWEI2_INVALID, fmt::format("{} {}", in_quotes(text), complaint)};
}

std::string_view take_until(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

/// Takes a number such as `12` or `1.5` off `text`. A long double holds every 64-bit count exactly.
std::optional<long double> take_number(std::string_view& text) {
  const std::string_view digits = take_until(text, text.find_first_not_of(kNumberCharacters));
  long double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

/// `MB` is also written `M` and `MiB`.
bool spells_size_unit(std::string_view text, std::string_view unit) {
  if (unit == "B") return text.empty() || is_word(text, unit);
  return is_word(text, unit) || is_word(text, unit.substr(0, 1)) ||
         is_word(text, fmt::format("{}iB", unit[0]));
}

std::string in_largest_whole_unit(std::uint64_t amount, std::span<const Unit> units) {
  const Unit& unit = *std::ranges::find_if(units, [&](const Unit& each) { return amount % each.scale == 0; });
  return fmt::format("{}{}", amount / unit.scale, unit.name);
}

/// The index of the largest unit that fits in `amount`.
std::size_t leading_unit(std::uint64_t amount, std::span<const Unit> units) {
  std::size_t index = 0;
  while (index + 1 < units.size() && amount < units[index].scale) ++index;
  return index;
}

std::string with_one_decimal(std::uint64_t amount, const Unit& unit) {
  const double tenths = std::round(10 * static_cast<double>(amount) / static_cast<double>(unit.scale));
  return fmt::format("{}{}", tenths / 10, unit.name);
}

}  // namespace

bool is_word(std::string_view text, std::string_view word) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(text, word, {}, lower, lower);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  take_until(text, text.find_first_not_of(kSpaces));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

Duration parse_duration(std::string_view text, Duration least) {
  long double total = 0;
  std::string_view rest = text == "0" ? "0s" : text;
  do {
    const std::optional<long double> number = take_number(rest);
    const std::string_view name = trimmed(take_until(rest, rest.find_first_of(kNumberCharacters)));
    const auto* unit =
        std::ranges::find_if(kTimeUnits, [&](const Unit& each) { return is_word(name, each.name); });
    if (!number || unit == kTimeUnits.end()) {
      refuse_value(text, "is not a duration: write a number with its unit, like 500ms, 3s, 2m or 1h");
    }
    total += std::round(*number * unit->scale);
  } while (!rest.empty());
  if (total < least.count() || total > kMaxDuration.count()) {
    refuse_value(text, fmt::format("is out of range: use {} to {}", format_duration(least),
                                   format_duration(kMaxDuration)));
  }
  return Duration{static_cast<Duration::rep>(total)};
}

std::uint64_t parse_size(std::string_view text, std::uint64_t least_bytes, std::uint64_t most_bytes) {
  std::string_view rest = text;
  const std::optional<long double> number = take_number(rest);
  const auto* unit = std::ranges::find_if(
      kSizeUnits, [&](const Unit& each) { return spells_size_unit(trimmed(rest), each.name); });
  if (!number || unit == kSizeUnits.end()) {
    refuse_value(text, "is not a size: write it like 512KB, 64MB or 1.5GB");
  }
  const long double bytes = std::round(*number * unit->scale);
  if (bytes < least_bytes || bytes > most_bytes) {
    refuse_value(text, fmt::format("is out of range: use {} to {}", format_size(least_bytes),
                                   format_size(most_bytes)));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size() || count < least || count > most) {
    refuse_value(text, fmt::format("is not a whole number from {} to {}", least, most));
  }
  return count;
}

std::uint32_t parse_count_or_unlimited(std::string_view text, std::uint32_t least) {
  if (is_word(text, "unlimited")) return kUnlimited;
  try {
    return static_cast<std::uint32_t>(parse_count(text, least, kUnlimited - 1));
  } catch (const Error& error) {
    throw Error{error.code(), fmt::format("{}, or unlimited", error.what())};
  }
}

double parse_rate(std::string_view text) {
  if (is_word(text, "unlimited")) return kNoRateLimit;
  double rate = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rate);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(rate) || rate <= 0) {
    refuse_value(text,
                 "is not a rate: write the messages per second, above 0, like 300 or 0.5, or unlimited");
  }
  return rate;
}

bool parse_switch(std::string_view text) {
  return parse_word(text, {"true", "false", "on", "off", "yes", "no"}) % 2 == 0;
}

std::size_t parse_word(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find_if(words, [&](std::string_view word) { return is_word(text, word); });
  if (found == words.end()) refuse_value(text, fmt::format("is not one of {}", fmt::join(words, ", ")));
  return static_cast<std::size_t>(found - words.begin());
}

std::string format_duration(Duration duration) {
  if (duration <= Duration::zero()) return "0s";
  return in_largest_whole_unit(static_cast<std::uint64_t>(duration.count()), kTimeUnits);
}

std::string format_size(std::uint64_t bytes) {
  return bytes == 0 ? "0B" : in_largest_whole_unit(bytes, kSizeUnits);
}

std::string format_count_or_unlimited(std::uint32_t count) {
  return count == kUnlimited ? "unlimited" : std::to_string(count);
}

std::string format_rate(double rate) { return rate == kNoRateLimit ? "unlimited" : fmt::format("{}", rate); }

std::string rough_duration(Duration duration) {
  if (duration <= Duration::zero()) return "0s";
  const auto amount = static_cast<std::uint64_t>(duration.count());
  const std::size_t index = leading_unit(amount, kTimeUnits);
  const Unit& large = kTimeUnits[index];
  if (large.scale <= kSecond) return with_one_decimal(amount, large);
  const Unit& small = kTimeUnits[index + 1];
  const std::uint64_t rest = amount % large.scale / small.scale;
  return fmt::format("{}{}{}", amount / large.scale, large.name,
                     rest == 0 ? "" : fmt::format("{}{}", rest, small.name));
}

std::string rough_size(std::uint64_t bytes) {
  return with_one_decimal(bytes, kSizeUnits[leading_unit(bytes, kSizeUnits)]);
}

}  // namespace tuowei2::config
