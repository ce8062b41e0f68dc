#include <fmt/core.h>

#include <thread>

#include "common/command.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"
#include "shape.hpp"

namespace tuowei2::bench {
namespace {

/// A row's shape, with what the user asks to change in it.
Shape reshaped(const Row& row, const tools::Arguments& arguments) {
  Shape shape = row.shape;
  constexpr std::uint64_t kMostProcesses = 500;
  const auto take_count = [&]<class Count>(std::string_view name, Count& count, std::uint64_t least,
                                           std::uint64_t most) {
    count = static_cast<Count>(arguments.parsed(name, config::parse_count, least, most).value_or(count));
  };
  if (const auto duration =
          arguments.parsed("--duration", config::parse_duration, std::chrono::milliseconds{1})) {
    if (row.driver == stream) shape.count = kNoCount;
    shape.duration = *duration;
  }
  take_count("--count", shape.count, 1, kNoCount / 2);
  take_count("--keys", shape.keys, 0, kEveryKeyNew);
  take_count("--senders", shape.senders, 1, kMostProcesses);
  take_count("--groups", shape.groups, 1, kMostProcesses);
  take_count("--concurrency", shape.concurrency, 0, kMaxConcurrency);
  shape.payload_bytes = arguments.parsed("--size", config::parse_size, 0, kMaxPayloadCeilingBytes)
                            .value_or(shape.payload_bytes);
  shape.ring_bytes = arguments.parsed("--ring-size", config::parse_size, 1, layout::kMaxDirectRingBytes)
                         .value_or(shape.ring_bytes);
  shape.send_rate = arguments.parsed("--rate", config::parse_rate).value_or(shape.send_rate);
  if (shape.send_rate == kNoRateLimit) shape.send_rate = 0;
  if (arguments.has("--dir")) shape.folder = arguments.text("--dir");
  for (const std::string& pair : arguments.list("--set"))
    shape.settings.push_back(tools::split_pair("--set", pair));
  return shape;
}

std::string figure_text(double value) { return fmt::format("{:.{}f}", value, value < 1000 ? 3 : 0); }

void print_json(std::string_view name, const Report& report) {
  fmt::print(R"({{"name":"{}","sent":{},"received":{},"errors":{})", name, report.sent, report.received,
             report.errors);
  for (const auto& [figure, value] : report.figures) fmt::print(R"(,"{}":{})", figure, figure_text(value));
  fmt::print("}}\n");
}

void print_line(std::string_view name, const Report& report) {
  fmt::print("{:<28}{:>10}{:>10}{:>7}", name, report.sent, report.received, report.errors);
  for (const auto& [figure, value] : report.figures) fmt::print("  {} {}", figure, figure_text(value));
  fmt::print("\n");
}

std::vector<Row> chosen_rows(const tools::Arguments& arguments) {
  std::vector<Row> chosen;
  for (const std::string& name : arguments.list("ROW")) {
    const std::size_t before = chosen.size();
    const auto is_named = [&](const Row& row) { return row.name == name; };
    std::ranges::copy_if(rows(), std::back_inserter(chosen), is_named);
    std::ranges::copy_if(sweep_rows(), std::back_inserter(chosen),
                         [&](const Row& row) { return name == "sweep" || is_named(row); });
    if (chosen.size() == before) throw tools::UsageError{"there is no row " + in_quotes(name)};
  }
  if (chosen.empty()) chosen.assign(rows().begin(), rows().end());
  for (Row& row : chosen) row.shape = reshaped(row, arguments);
  return chosen;
}

void run_rows(const tools::Arguments& arguments) {
  const std::vector<Row> chosen = chosen_rows(arguments);
  const bool json = arguments.has("--json");
  const bool is_sweep = !json && std::ranges::count(arguments.list("ROW"), "sweep") != 0;
  SweepTables tables;
  if (!json && !is_sweep) fmt::print("{:<28}{:>10}{:>10}{:>7}\n", "row", "sent", "received", "errors");
  std::size_t failed = 0;
  for (const Row& row : chosen) {
    std::fflush(stdout);
    // A virtual machine can stall some two seconds after the last row's memory was freed.
    if (is_sweep && row.shape.send_rate != 0) std::this_thread::sleep_for(row.shape.duration);
    try {
      const Report report = row.driver(row.shape);
      is_sweep ? tables.print(row, report) : (json ? print_json : print_line)(row.name, report);
      failed += report.errors != 0 ? 1 : 0;
    } catch (const Error& failure) {
      fmt::print(stderr, "{}: {}\n", row.name, failure.what());
      ++failed;
    }
  }
  if (failed != 0) throw Error{TUOWEI2_DAMAGED, fmt::format("{} of {} rows failed", failed, chosen.size())};
}

tools::Command describe() {
  std::string example = "tuowei2-bench managed --size 512 --groups 2 --duration 5s --json\n\nRows:";
  const auto list = [&](std::span<const Row> listed) {
    for (const Row& row : listed) example += fmt::format("\n  {:<29}{}", row.name, row.work);
  };
  list(rows());
  example += "\n\nThe row `sweep` runs all of these, and prints Markdown:";
  list(sweep_rows());
  return {"tuowei2-bench",
          "Measures tuowei2 with separate processes and a private supervisor.",
          example,
          {{"ROW", "", "The rows to run (default all but the sweep)", tools::Times::kAny},
           {"--json", "", "Print one JSON object for each row"},
           {"--count", "N", "Messages to send"},
           {"--duration", "DURATION", "Send, or measure, for this long"},
           {"--size", "SIZE", "Of each payload"},
           {"--keys", "N", "Distinct keys, or 0 for none"},
           {"--senders", "N", "Sending processes"},
           {"--groups", "N", "Groups, or direct subscribers, with one process each"},
           {"--ring-size", "SIZE", "Of a direct publisher"},
           {"--concurrency", "N", "Handle on this many library threads, or 0 to poll"},
           {"--rate", "N", "Sends per second"},
           {"--set", "KEY=VALUE", "A setting for the supervisor and the clients", tools::Times::kAny},
           {"--dir", "FOLDER", "On the disk that the journal is to use (default /var/tmp)"}},
          run_rows};
}

}  // namespace
}  // namespace tuowei2::bench

int main(int argc, char** argv) { return tuowei2::tools::run_program(tuowei2::bench::describe, argc, argv); }
