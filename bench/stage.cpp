#include "stage.hpp"

#include <sched.h>

#include "support/seccomp.hpp"
#include "support/usage.hpp"

namespace tuowei2::bench {
namespace {

/// Moves one thread, and those that it starts later, if we may use exactly two cores.
void place(pid_t thread, Core core) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) != 2) return;
  std::vector<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cores.push_back(cpu);
  }
  CPU_CLR(core == Core::kClients ? cores[1] : cores[0], &allowed);
  if (sched_setaffinity(thread, sizeof allowed, &allowed) != 0) os::throw_errno("choose a core");
}

void raise_cue(std::uint32_t& cue) {
  ++std::atomic_ref{cue};
  os::futex_wake_all(cue);
}

void wait_for_cue(std::uint32_t& cue, std::uint32_t seen) {
  while (std::atomic_ref{cue}.load() == seen) os::futex_wait(cue, seen, kNever);
}

constexpr std::size_t kExtraProcesses = 4;

}  // namespace

Stage::Stage(const Shape& shape)
    : shape_{shape},
      tallies_{std::size_t{shape.senders} + shape.groups + kExtraProcesses},
      supervisor_{{.keys = shape.settings, .parent_folder = shape.folder, .child = {.prepare = [&] {
                                                                            if (shape.forbids_io_uring)
                                                                              support::forbid_io_uring(EPERM);
                                                                          }}}} {
  place(supervisor_.process().pid(), Core::kSupervisor);
}

const Tally& Stage::fork(const std::function<void(Client&, Tally&)>& body, Core core) {
  Tally& tally = tallies_.all()[children_.size()];
  children_.push_back(support::Child::fork([&] {
    place(0, core);
    support::Keys keys{{"connect-timeout-ms", "30000"}};
    keys.insert(keys.end(), shape_.settings.begin(), shape_.settings.end());
    Client client{supervisor_.client_config(keys)};
    body(client, tally);
    tally.finished = true;
    wait_for_end();  // Exiting takes time that the others should have.
    client.close();
  }));
  return tally;
}

void Stage::wait_until_ready() {
  wait_until("all clients are ready", [&] {
    return std::ranges::all_of(tallies(), [](const Tally& each) { return each.ready.load(); });
  });
}

Instant Stage::begin() {
  wait_until_ready();
  cues().began_at = os::steady_now();
  ++begins_;
  raise_cue(cues().begins);
  return cues().began_at;
}

Instant Stage::wait_for_begin(Tally& tally) const {
  tally.ready = true;
  wait_for_cue(cues().begins, begins_);
  return cues().began_at;
}

void Stage::wait_for_end() const { wait_for_cue(cues().ending, 0); }

void Stage::wait_until(const std::string& what, const std::function<bool()>& holds) {
  using namespace std::chrono_literals;
  std::uint64_t progress = 0;
  Instant progressed_at = os::steady_now();
  for (std::uint64_t round = 1; !holds(); ++round) {
    std::this_thread::sleep_for(1ms);
    if (round % 500 != 0) continue;
    if (!supervisor_.running()) throw Error{TUOWEI2_SYSTEM, "the supervisor ended:\n" + supervisor_.log()};
    for (support::Child& child : children_) {
      if (!child.running()) child.wait_for_success();
    }
    const Report counts = totals();
    if (counts.sent + counts.received != progress) progressed_at = os::steady_now();
    progress = counts.sent + counts.received;
    if (os::steady_now() - progressed_at > support::kPatience) {
      throw Error{TUOWEI2_SYSTEM,
                  "gave up waiting until " + what + ". The supervisor said:\n" + supervisor_.log()};
    }
  }
}

void Stage::end() {
  raise_cue(cues().ending);
  for (support::Child& child : children_) child.wait_for_success();
  supervisor_.stop();
}

Report Stage::totals() const {
  Report report;
  for (const Tally& tally : tallies()) {
    report.sent += tally.sent;
    report.received += tally.received;
    report.errors += tally.errors;
  }
  return report;
}

Duration Stage::cpu_time() {
  Duration used = support::cpu_time(supervisor_.process().pid());
  for (const support::Child& child : children_) used += support::cpu_time(child.pid());
  return used;
}

}  // namespace tuowei2::bench
