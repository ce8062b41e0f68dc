// The sweep: shapes that nothing was tuned to, printed as the tables of docs/performance-shapes.md.
#include <fmt/core.h>

#include "shape.hpp"

namespace tuowei2::bench {
namespace {

std::string with_prefix(double value) {
  const auto [scale, prefix] =
      value >= 1e6 ? std::pair{1e6, "M"} : (value >= 1e3 ? std::pair{1e3, "k"} : std::pair{1.0, ""});
  return fmt::format("{:.{}f}{}", value / scale, value / scale < 100 ? 1 : 0, prefix);
}

std::string time_text(double nanoseconds) {
  const auto [scale, unit] = nanoseconds >= 1e6 ? std::pair{1e6, "ms"} : std::pair{1e3, "µs"};
  return fmt::format("{:.{}f} {}", nanoseconds / scale, nanoseconds / scale < 10 ? 1 : 0, unit);
}

/// Headings and their texts.
std::vector<std::pair<std::string, std::string>> cells_of(const Shape& shape, const Report& report) {
  std::vector<std::pair<std::string, std::string>> cells;
  for (const auto& [figure, value] : report.figures) {
    if (figure == "per_second") {
      const double copies = static_cast<double>(report.received) / static_cast<double>(report.sent);
      cells.emplace_back("messages a second", with_prefix(value));
      cells.emplace_back("deliveries a second", with_prefix(value * copies));
      cells.emplace_back("payload MB/s",
                         fmt::format("{:.0f}", value * static_cast<double>(shape.payload_bytes) / 1e6));
    } else if (figure == "peak_journal_mib") {
      cells.emplace_back("largest journal", fmt::format("{:.0f} MiB", value));
    } else if (figure.ends_with("_ns")) {
      std::string heading{figure.substr(0, figure.size() - 3)};
      std::ranges::replace(heading, '_', ' ');
      cells.emplace_back(heading == "p999" ? "p99.9" : heading, time_text(value));
    }
  }
  return cells;
}

}  // namespace

void SweepTables::print(const Row& row, const Report& report) {
  std::string headings = "| row | shape |";
  std::string rule = "| --- | --- |";
  std::string line = fmt::format("| `{}` | {} |", row.name, row.work);
  for (const auto& [heading, text] : cells_of(row.shape, report)) {
    headings += ' ' + heading + " |";
    rule += " --- |";
    line += ' ' + text + " |";
  }
  if (headings != headings_) fmt::print("{}{}\n{}\n", headings_.empty() ? "" : "\n", headings, rule);
  headings_ = headings;
  fmt::print("{}{}\n", line, report.errors != 0 ? fmt::format(" {} errors", report.errors) : "");
}

std::span<const Row> sweep_rows() {
  using namespace std::chrono_literals;
  constexpr std::size_t kKiB = 1024;
  static const Shape steady{
      .count = kNoCount, .duration = 3s, .payload_bytes = 4 * kKiB, .send_rate = 50'000};
  static const std::vector<Row> all{
      {"usual", "as `managed`", stream, {}},
      {"size-0", "no payload", stream, {.payload_bytes = 0}},
      {"size-1k", "1 KiB", stream, {.count = 2'000'000, .payload_bytes = kKiB}},
      {"size-16k", "16 KiB", stream, {.count = 128'000, .payload_bytes = 16 * kKiB}},
      {"size-128k", "128 KiB, too large for a ring", stream, {.count = 16'000, .payload_bytes = 128 * kKiB}},
      {"size-1m", "1 MiB", stream, {.count = 2000, .payload_bytes = kKiB * kKiB}},
      {"size-8m", "8 MiB", stream, {.count = 250, .payload_bytes = 8 * kKiB * kKiB}},
      {"keys-0", "no key", stream, {.keys = 0}},
      {"keys-1", "1 key", stream, {.keys = 1}},
      {"keys-100", "100 keys", stream, {.keys = 100}},
      {"keys-1m", "1M keys", stream, {.keys = 1'000'000}},
      {"keys-10m", "10M keys", stream, {.count = 12'000'000, .keys = 10'000'000}},
      {"long-keys",
       "255-byte keys and 8 headers",
       stream,
       {.count = 2'000'000, .key_bytes = 255, .headers = 8}},
      {"senders-10", "10 senders", stream, {.senders = 10}},
      {"senders-100", "100 senders", stream, {.senders = 100}},
      {"threads-4",
       "4 threads send through one client",
       stream,
       {.senders = 4, .senders_share_client = true}},
      {"groups-10", "10 groups, each of which gets all", stream, {.count = 1'600'000, .groups = 10}},
      {"groups-100", "100 such groups", stream, {.count = 160'000, .groups = 100}},
      {"wide-catch-up",
       "100 groups drain a hundredth each of a backlog on disk",
       catch_up,
       {.groups = 100, .events = 10'000}},
      {"retries", "one in 101 fails once, and waits 1 ms", stream, {.count = 12'000'000, .retry_every = 101}},
      {"failing-keys",
       "every message of 100 of the keys does",
       stream,
       {.count = 4'000'000, .retry_every = 100}},
      {"plain-writes", "io_uring forbidden", stream, {.forbids_io_uring = true}},
      {"long-run", "ten times the usual length", stream, {.count = 200'000'000}},
      {"thin-backlog",
       "an absent group is owed one message in 100",
       stream_with_thin_backlog,
       {.count = 100'000'000, .events = 100}},
      {"wait-stored",
       "one blocking send after another, each `stored`",
       round_trip,
       {.count = 100'000, .wait = Wait::kStored}},
      {"wait-handled", "each `handled`", round_trip, {.count = 100'000, .wait = Wait::kHandled}},
      {"wait-durable", "each `durable`", round_trip, {.count = 2000, .wait = Wait::kDurable}},
      {"across-rolls", "4 KiB at 50,000/s: 3 segment rolls and checkpoints a second", latency, steady},
      {"across-compaction", "the same, while an absent group's messages are compacted",
       latency_beside_compaction, steady},
      {"across-writeback", "the same, with the tail written back 4 times a second", latency_beside_writeback,
       steady},
      {"tools", "7 full segments, 10,000 dead letters", tool_times, {.count = 2'100'000}},
  };
  return all;
}

}  // namespace tuowei2::bench
