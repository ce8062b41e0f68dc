#include <fmt/core.h>

#include <iostream>

#include "common/command.hpp"
#include "process/scene/storm.hpp"

namespace tuowei2::scene {
namespace {

void soak(const tools::Arguments& arguments) {
  const auto count = [&](std::string_view name, std::uint64_t usual, std::uint64_t most) {
    return static_cast<std::uint32_t>(arguments.parsed(name, config::parse_count, 0, most).value_or(usual));
  };
  constexpr std::uint32_t kMostBlows = 10'000;  // The whole history is held in memory.
  const std::uint32_t kills = count("--kills", 1000, kMostBlows);
  const std::uint32_t supervisor_kills = count("--supervisor-kills", kills * 3 / 10, kills);
  const Storm storm{.seed = count("--seed", os::random_word() % 1'000'000, kUnlimited),
                    .client_kills = kills - supervisor_kills,
                    .supervisor_kills = supervisor_kills,
                    .stops = count("--stops", kills / 10, kMostBlows),
                    .closes = count("--closes", kills / 20, kMostBlows)};
  fmt::print("seed {}: {} kills ({} of the supervisor), {} stops, {} clean closes\n", storm.seed, kills,
             supervisor_kills, storm.stops, storm.closes);
  std::fflush(stdout);

  support::SupervisorOptions options{.keys = storm_keys()};
  for (const std::string& pair : arguments.list("--set"))
    options.keys.push_back(tools::split_pair("--set", pair));
  if (arguments.has("--dir")) options.parent_folder = arguments.text("--dir");
  const Instant began = os::steady_now();
  Scene scene{options};
  try {
    const checker::Verdict verdict = weather(scene, storm);
    std::cout << verdict << "\nin " << config::rough_duration(os::steady_now() - began) << '\n' << std::flush;
    if (!verdict.ok()) throw Error{TUOWEI2_DAMAGED, "the history breaks the guarantees"};
    scene.supervisor().stop();
  } catch (const Error&) {
    if (arguments.has("--keep")) {
      const std::string folder = arguments.text("--keep");
      support::make_folder(folder);
      support::write_file(folder + "/supervisor.log", scene.supervisor().log());
      support::write_file(folder + "/history.txt", checker::to_text(scene.record().history()));
    }
    throw;
  }
}

tools::Command describe() {
  return {"tuowei2-soak",
          "Kills and stops real processes at random under load, then judges their history.",
          "tuowei2-soak --kills 100 --seed 7",
          {{"--kills", "N", "Of any process (default 1000)"},
           {"--supervisor-kills", "N", "How many of those hit the supervisor (default 30%)"},
           {"--stops", "N", "SIGSTOPs (default a tenth of the kills)"},
           {"--closes", "N", "Clean exits of clients (default a twentieth of the kills)"},
           {"--seed", "N", "Fixes the faults and the traffic, though not their timing (default random)"},
           {"--set", "KEY=VALUE", "A setting for the supervisor", tools::Times::kAny},
           {"--dir", "FOLDER", "Where the journal goes (default /var/tmp)"},
           {"--keep", "FOLDER", "After a failure, gets the history and the supervisor's log"}},
          soak};
}

}  // namespace
}  // namespace tuowei2::scene

int main(int argc, char** argv) { return tuowei2::tools::run_program(tuowei2::scene::describe, argc, argv); }
