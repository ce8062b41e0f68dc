#include "cli/top_view.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "cli/output.hpp"
#include "config/values.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

constexpr std::size_t kTrendPoints = 16;
constexpr std::size_t kReasonsShown = 3;

/// In at most five columns.
std::string brief(double value) {
  constexpr std::array<const char*, 5> kUnits{"", "k", "M", "G", "T"};
  std::size_t unit = 0;
  for (; value >= (unit == 0 ? 9999.5 : 999.5) && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  const bool has_decimal = unit == 0 ? value < 9.95 && value != std::floor(value) : value < 99.95;
  return fmt::format("{:.{}f}{}", value, has_decimal ? 1 : 0, kUnits[unit]);
}
std::string brief(std::uint64_t count) { return brief(static_cast<double>(count)); }

std::string sparkline(const std::deque<double>& points) {
  constexpr std::array<const char*, 8> kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const double point : points) {
    line += kBars[point > 0 ? static_cast<std::size_t>(std::ceil(point / std::ranges::max(points) * 7)) : 0];
  }
  return line;
}

std::uint64_t live_instances(const GroupSnapshot& group) {
  return std::ranges::count(group.instances, "live", &InstanceSnapshot::state);
}

void add_reasons(std::vector<ScreenLine>& lines, const GroupSnapshot& group) {
  const Tone tone = live_instances(group) == 0 && !group.paused ? Tone::kTrouble : Tone::kWarning;
  const std::size_t count = group.held_back_by.size();
  for (std::size_t place = 0; place < std::min(count, kReasonsShown); ++place) {
    const bool more = place + 1 == kReasonsShown && count > kReasonsShown;
    lines.push_back({fmt::format("  held back: {}{}", printable(group.held_back_by[place]),
                                 more ? fmt::format(" (and {} more)", count - kReasonsShown) : ""),
                     tone});
  }
}

}  // namespace

void TopView::update(Snapshot snapshot) {
  const Snapshot before = std::exchange(now_, std::move(snapshot));
  const bool is_same_run = before.pid == now_.pid && before.uptime < now_.uptime && !before.version.empty();
  seconds_ = is_same_run ? std::chrono::duration<double>{now_.uptime - before.uptime}.count() : 0;
  // A counter starts again when its group is deleted and made anew.
  const auto rate = [&](std::uint64_t later, std::uint64_t earlier) {
    return is_same_run ? static_cast<double>(later - (later >= earlier ? earlier : 0)) / seconds_ : 0;
  };
  received_rate_ = rate(now_.received, before.received);

  std::map<std::string, Rates> earlier_rates = std::exchange(rates_, {});
  for (const GroupSnapshot& group : now_.groups) {
    const auto known = std::ranges::lower_bound(before.groups, group.name, {}, &GroupSnapshot::name);
    const GroupCounters was =
        known != before.groups.end() && known->name == group.name ? known->counters : GroupCounters{};
    const GroupCounters& is = group.counters;
    Rates& rates = rates_[group.name];
    rates = {rate(is.routed, was.routed), rate(is.acked, was.acked), rate(is.retried, was.retried),
             std::min(1.0, rate(is.gated.count(), was.gated.count()) / 1e9),
             std::move(earlier_rates[group.name].trend)};
    if (is_same_run) rates.trend.push_back(rates.acked);
    if (rates.trend.size() > kTrendPoints) rates.trend.pop_front();
  }
}

std::vector<ScreenLine> TopView::summary(std::string_view address) const {
  using config::rough_size;
  const StageDepths depths = stage_depths(now_);
  std::vector<ScreenLine> lines{
      {fmt::format("tuowei2 at {}, up {}, {}", printable(address), config::rough_duration(now_.uptime),
                   counted(now_.clients, "client"))},
      {fmt::format("received: {}/s, {} in all, {} unrouted", has_rates() ? brief(received_rate_) : "-",
                   brief(now_.received), brief(now_.unrouted))},
      {fmt::format("waiting:  {} to be routed, {} for their key, {} for capacity", brief(depths.route),
                   brief(depths.sequence), brief(depths.gate))},
      {fmt::format("storage:  {} journal, {} free on disk, {} shared memory", rough_size(now_.journal.bytes),
                   rough_size(now_.journal.disk_free_bytes), rough_size(now_.shm_bytes))}};
  for (const std::string& warning : now_.warnings) {
    lines.push_back({"warning:  " + printable(warning), Tone::kTrouble});
  }
  lines.emplace_back();
  return lines;
}

std::vector<ScreenLine> TopView::groups(Order order, std::size_t columns) const {
  constexpr std::size_t kFigureColumns = 66;
  std::vector<const GroupSnapshot*> sorted;
  std::size_t width = 5;
  for (const GroupSnapshot& group : now_.groups) {
    sorted.push_back(&group);
    width = std::max(width, columns_of(printable(group.name)));
  }
  width = std::min(width, std::max(columns, kFigureColumns + 8) - kFigureColumns);
  const bool has_trend = columns >= width + kFigureColumns + 2 + kTrendPoints;
  const auto rank = [&](const GroupSnapshot* group) {
    if (order == Order::kRate) return rates_.at(group->name).acked;
    return order == Order::kBacklog ? static_cast<double>(group->backlog) : 0;
  };
  // The snapshot is in name order, so addresses break ties.
  std::ranges::sort(sorted, {}, [&](const GroupSnapshot* group) { return std::pair{-rank(group), group}; });

  const auto row = [&](const std::string& name, const std::string& trend, const auto&... figures) {
    return fmt::format("{:<{}} ", name, width) +
           fmt::format("{:>4} {:>6} {:>7} {:>7} {:>7} {:>6} {:>8} {:>6} {:>6}", figures...) +
           (has_trend ? "  " + trend : "");
  };
  std::vector<ScreenLine> lines{{row("GROUP", "ACKED TREND", "LIVE", "SENT/s", "ACKED/s", "BACKLOG", "OLDEST",
                                     "FLIGHT", "RETRYING", "DEAD", "GATED"),
                                 Tone::kHeading}};
  for (const GroupSnapshot* group : sorted) {
    const Rates& rates = rates_.at(group->name);
    const auto if_known = [&](const std::string& text) { return has_rates() ? text : "-"; };
    std::string name = printable(group->name);
    if (columns_of(name) > width) lines.push_back({std::exchange(name, "")});
    lines.push_back({row(name, sparkline(rates.trend), live_instances(*group), if_known(brief(rates.sent)),
                         if_known(brief(rates.acked)), brief(group->backlog),
                         group->backlog == 0 ? "-" : config::rough_duration(group->oldest_age),
                         brief(group->in_flight), brief(group->retrying), brief(group->dead_letters),
                         if_known(fmt::format("{:.0f}%", 100 * rates.gated)))});
    add_reasons(lines, *group);
  }
  if (sorted.empty()) lines.push_back({"no groups yet"});
  return lines;
}

void TopView::write(control::JsonWriter& json) const {
  json.field("uptimeMs", now_.uptime);
  json.field("receivedPerSecond", received_rate_);
  json.field("warnings", now_.warnings);
  json.name("groups").array(now_.groups, [&](const GroupSnapshot& group) {
    const Rates& rates = rates_.at(group.name);
    json.object([&] {
      json.field("name", group.name);
      json.field("liveInstances", live_instances(group));
      json.field("sentPerSecond", rates.sent);
      json.field("ackedPerSecond", rates.acked);
      json.field("retriedPerSecond", rates.retried);
      json.field("gatedShare", rates.gated);
      json.field("backlog", group.backlog);
      json.field("oldestAgeMs", group.oldest_age);
      json.field("inFlight", group.in_flight);
      json.field("retrying", group.retrying);
      json.field("deadLetters", group.dead_letters);
      json.field("heldBackBy", group.held_back_by);
    });
  });
}

}  // namespace tuowei2::cli
