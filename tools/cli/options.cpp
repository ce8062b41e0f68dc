#include "cli/options.hpp"

#include <fmt/core.h>

#include <cstring>
#include <ctime>

#include "config/group_keys.hpp"
#include "config/keys.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

constexpr const char* kDigits = "0123456789";
constexpr std::string_view kStartPoints =
    "earliest, now, a message id, a time like 2030-01-31T09:00:00Z, or an age like 15m";

/// A date, then optionally a time and a zone. With no zone it is local time.
std::optional<WallTime> parse_time(const std::string& text) {
  using namespace std::chrono;
  std::tm fields{};
  const char* rest = nullptr;
  for (const char* format : {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F"}) {
    fields = {.tm_isdst = -1};
    rest = strptime(text.c_str(), format, &fields);
    if (rest != nullptr) break;
  }
  const year_month_day date = year{fields.tm_year + 1900} / (fields.tm_mon + 1) / fields.tm_mday;
  if (rest == nullptr || !date.ok() || date.year() < year{1970} || date.year() > year{2200})
    return std::nullopt;

  Duration fraction{};
  if (*rest == '.') {
    const std::string_view digits{rest, 1 + std::strspn(rest + 1, kDigits)};
    fraction = config::parse_duration(fmt::format("0{}s", digits));
    rest += digits.size();
  }
  if (*rest == '\0') return system_clock::from_time_t(std::mktime(&fields)) + fraction;
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return system_clock::from_time_t(timegm(&fields) - zone.tm_gmtoff) + fraction;
}

StartPoint parse_start_point(const std::string& text) {
  using enum StartPoint::Kind;
  if (config::is_word(text, "now")) return {kNow};
  if (config::is_word(text, "earliest")) return {kEarliest};
  if (text.find_first_not_of(kDigits) == std::string::npos)
    return {kId, config::parse_count(text, 0, kMaxMessageId)};
  if (const std::optional<WallTime> time = parse_time(text)) return {.kind = kTime, .time = *time};
  try {
    return {.kind = kTime, .time = os::wall_now() - config::parse_duration(text)};
  } catch (const Error&) {
    throw Error{TUOWEI2_INVALID, fmt::format("{} is not {}", in_quotes(text), kStartPoints)};
  }
}

std::string option_for(const config::GroupKey& key) { return fmt::format("--{}", key.name); }

}  // namespace

Option group_argument() { return {"GROUP", "", "The group's name", Times::kOnce}; }

Option force_option() { return {"--force", "", "Do not ask first"}; }

Option from_option(std::string_view purpose, Times times) {
  return {"--from", "POINT", fmt::format("{}: {}", purpose, kStartPoints), times};
}

std::vector<Option> group_key_options() {
  std::vector<Option> options;
  for (const config::GroupKey& key : config::group_keys()) {
    options.push_back({option_for(key), "VALUE", std::string{key.meaning}});
  }
  return options;
}

StartPoint read_from(const Arguments& given) {
  return given.parsed("--from", parse_start_point).value_or(StartPoint{});
}

GroupSettings read_group_keys(const Arguments& given) {
  GroupSettings settings;
  for (const config::GroupKey& key : config::group_keys()) {
    const std::string option = option_for(key);
    if (given.has(option)) tools::blaming(option, [&] { key.parse(given.text(option), settings); });
  }
  return settings;
}

std::vector<std::string> read_patterns(const Arguments& given, std::string_view option) {
  std::vector<std::string> patterns;
  for (const std::string& list : given.list(option)) {
    const std::vector<std::string> items = config::split_list(list);
    if (items.empty()) throw UsageError{fmt::format("{} is empty: give a pattern", option)};
    patterns.insert(patterns.end(), items.begin(), items.end());
  }
  tools::blaming(option, [&] { check_patterns(patterns); });
  return patterns;
}

}  // namespace tuowei2::cli
