#include <unistd.h>

#include <algorithm>
#include <thread>

#include "common/command.hpp"
#include "common/output.hpp"
#include "model/names.hpp"
#include "shm-dump/report.hpp"
#include "shm-dump/rings.hpp"

namespace tuowei2::dump {
namespace {

using tools::Arguments;

Dump take_dump(const Arguments& given, const Detail& detail) {
  Dump dump{.time = os::wall_now(), .has_payloads = detail.payloads};
  if (const auto pid = given.parsed("--pid", config::parse_count, 1, std::numeric_limits<pid_t>::max())) {
    dump.source = fmt::format("process {}", *pid);
    dump.rings = read_rings(open_through_process(*pid), detail);
  } else {
    const config::Settings settings = config::load(given.config_sources());
    dump.source = "the supervisor at " + settings.registry_address;
    dump.rings = read_rings(open_through_supervisor(settings), detail);
  }
  return dump;
}

void keep_only(Dump& dump, std::uint32_t number) {
  if (number == 0) return;
  std::erase_if(dump.rings, [&](const Ring& ring) { return ring.number != number; });
  if (!dump.rings.empty()) return;
  throw Error{TUOWEI2_NOT_FOUND, fmt::format("there is no ring {}: leave out --ring to list them", number)};
}

/// A ring's number changes when an earlier client leaves, so this follows it by its id.
Dump take_next_dump(const Arguments& given, const Dump& last, Detail detail) {
  if (detail.only_ring == 0) return take_dump(given, detail);
  const Ring& followed = last.rings.front();
  for (;;) {
    Dump dump = take_dump(given, detail);
    const auto found = std::ranges::find_if(dump.rings, [&](const Ring& ring) {
      return ring.id == followed.id && ring.carries == followed.carries;
    });
    if (found == dump.rings.end()) throw Error{TUOWEI2_NOT_FOUND, "the ring has gone with its client"};
    if (std::exchange(detail.only_ring, found->number) != found->number) continue;
    keep_only(dump, detail.only_ring);
    return dump;
  }
}

Style read_style(const Arguments& given) {
  const auto parse = [](std::string_view text) {
    return static_cast<Style::Payloads>(config::parse_word(text, {"text", "hex"}));
  };
  return {given.has("--json"), given.has("--ring"),
          given.parsed("--payloads", parse).value_or(Style::Payloads::kNone)};
}

Detail read_detail(const Arguments& given) {
  const bool decodes = given.has("--ring") || given.has("--save");
  for (const std::string option : {"--payloads", "--limit"}) {
    if (given.has(option) && !decodes) throw tools::UsageError{option + " needs --ring or --save"};
  }
  return {static_cast<std::uint32_t>(given.parsed("--ring", config::parse_count, 1, kUnlimited).value_or(0)),
          decodes ? given.parsed("--limit", config::parse_count, 1, 1'000'000).value_or(20) : 0,
          given.has("--payloads")};
}

void run_dump(const Arguments& given) {
  using namespace std::chrono_literals;
  given.exclude("--load", {"--pid", "--save", "--watch", "--limit"});
  given.exclude("--save", {"--watch"});
  if (given.has("--interval") && !given.has("--watch")) throw tools::UsageError{"--interval needs --watch"};
  const Duration interval = given.parsed("--interval", config::parse_duration, 10ms).value_or(1s);
  const Style style = read_style(given);
  const Detail detail = read_detail(given);

  Dump dump = given.has("--load") ? load(given.text("--load")) : take_dump(given, detail);
  keep_only(dump, detail.only_ring);
  if (detail.payloads && !dump.has_payloads) tools::note("this dump was saved without payloads");
  if (given.has("--save")) {
    save(dump, given.text("--save"));
    tools::note(fmt::format("saved to {}, with keys and {} payloads", in_quotes(given.text("--save")),
                            dump.has_payloads ? "with" : "without"));
  }
  const bool redraws = given.has("--watch") && !style.json && isatty(STDOUT_FILENO) == 1;
  for (;; dump = take_next_dump(given, dump, detail)) {
    if (redraws) std::fputs("\x1b[H\x1b[2J", stdout);
    print_dump(dump, style);
    if (!given.has("--watch")) return;
    if (std::fflush(stdout) != 0) os::throw_errno("write the output");
    std::this_thread::sleep_for(interval);
  }
}

tools::Command dump_program() {
  tools::Command program{
      .name = "shm-dump",
      .summary = "Shows the shared-memory rings of both lanes. It only reads, and holds no traffic up.",
      .example = "shm-dump --ring 2 --payloads text",
      .options = {{"--ring", "N", "Decode the records of this ring"},
                  {"--limit", "N", "Decode at most N records of a ring (default 20)"},
                  {"--payloads", "text|hex", "Also show, or save, the first 4KB of each payload"},
                  {"--pid", "PID", "Read the rings that this process holds, without the supervisor"},
                  {"--watch", "", "Repeat until interrupted"},
                  {"--interval", "DURATION", "Time between repeats (default 1s)"},
                  {"--save", "FILE", "Also write the rings and their records to a file"},
                  {"--load", "FILE", "Show a saved file"},
                  {"--json", "", "Print JSON, for programs"}},
      .run = run_dump};
  std::ranges::move(tools::config_options(), std::back_inserter(program.options));
  return program;
}

}  // namespace
}  // namespace tuowei2::dump

int main(int argc, char** argv) {
  return tuowei2::tools::run_program(tuowei2::dump::dump_program, argc, argv);
}
