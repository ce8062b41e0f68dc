#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "common/command.hpp"
#include "sim/simulation.hpp"

namespace tuowei2::sim {
namespace {

std::string replay_advice;  // Made ahead, since a signal handler can only write it.

void advise_and_die(int signal) {
  std::ignore = ::write(STDERR_FILENO, replay_advice.data(), replay_advice.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool passes(Simulator& simulator, const char* program, std::uint64_t seed, bool traces) {
  replay_advice = fmt::format("seed {1} failed. To replay it: {0} --seed {1}\n", program, seed);
  const Outcome outcome = simulator.run(seed, {.traces = traces});
  if (outcome.ok() && !traces) return true;
  if (!outcome.failure.empty()) std::cout << "FAILURE: " << outcome.failure << '\n';
  std::cout << outcome.verdict << '\n' << (outcome.ok() ? "" : replay_advice) << std::flush;
  return outcome.ok();
}

void run_seeds(const char* program, std::uint64_t first, std::uint64_t count) {
  constexpr std::uint64_t kMostFailures = 20;
  constexpr std::uint64_t kEnoughForEveryFault = 1000;
  Simulator simulator;
  std::uint64_t failures = 0;
  std::uint64_t seed = first;
  for (; seed < first + count && failures < kMostFailures; ++seed) {
    failures += passes(simulator, program, seed, false) ? 0 : 1;
  }
  for (const auto& [exercise, times] : simulator.tally())
    std::cout << fmt::format("{:>12}  {}\n", times, exercise);
  const std::string summary = fmt::format("{} seeds from {}, {} failed", seed - first, first, failures);
  if (failures != 0) throw Error{TUOWEI2_INVALID, summary};
  std::cout << summary << '\n';
  for (const std::string_view exercise : kExercises) {
    if (count < kEnoughForEveryFault || simulator.tally().contains(exercise)) continue;
    throw Error{TUOWEI2_INVALID, fmt::format("there were no {}: the simulator has lost its reach", exercise)};
  }
}

void simulate(const char* program, const tools::Arguments& given) {
  constexpr std::uint64_t kMost = std::uint64_t{1} << 62;
  given.exclude("--seed", {"--seeds", "--first"});
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE}) std::signal(signal, advise_and_die);
  if (const auto seed = given.parsed("--seed", config::parse_count, 0, kMost)) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    Simulator simulator;
    if (!passes(simulator, program, *seed, true)) throw Error{TUOWEI2_INVALID, "the seed failed"};
    return;
  }
  run_seeds(program, given.parsed("--first", config::parse_count, 0, kMost).value_or(1),
            given.parsed("--seeds", config::parse_count, 1, kMost).value_or(1000));
}

}  // namespace
}  // namespace tuowei2::sim

int main(int argc, char** argv) {
  using namespace tuowei2;
  const auto describe = [&] {
    return tools::Command{.name = "tuowei2-sim",
                          .summary =
                              "Runs the kernel, the journal and the client engines under seeded faults, and "
                              "judges each history.",
                          .example = "tuowei2-sim --seeds 100000",
                          .options = {{"--seeds", "N", "How many seeds to run (1000)"},
                                      {"--first", "S", "The first of them (1)"},
                                      {"--seed", "S", "Replay this one, with a trace"}},
                          .run = [&](const tools::Arguments& given) { sim::simulate(argv[0], given); }};
  };
  return tools::run_program(describe, argc, argv);
}
