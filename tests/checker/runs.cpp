// Finds when each process died, and when and how each run was over.
#include <algorithm>
#include <unordered_set>

#include "checker/facts.hpp"

namespace tuowei2::checker {
namespace {

class RunGatherer {
 public:
  explicit RunGatherer(Facts& facts) : facts_{facts} {}

  void gather() {
    for (; at_ < facts_.history.size(); ++at_) {
      std::visit([this](const auto& event) { see(event); }, facts_.history[at_].what);
    }
    for (auto& [number, run] : facts_.runs) {
      const ProcessFacts& process = facts_.processes[run.start.process];
      if (!run.ended) run.over_at = std::max(process.killed_at, process.last_active_at);
      facts_.runs_over_at.emplace(run.over_at, &run);
    }
  }

 private:
  void see(const SendBegun& send) { facts_.processes[send.process].last_active_at = at_; }

  void see(const Started& start) {
    const RunFacts run{.start = start, .started_at = at_, .stopped = stopped_.contains(start.process)};
    if (!facts_.runs.emplace(start.run, run).second) {
      return facts_.report(Broken::kHistory, at_, "run {} starts twice", start.run);
    }
    facts_.processes[start.process].last_active_at = at_;
    running_[start.process].insert(start.run);
  }

  void see(const Ended& end) {
    RunFacts* run = find(end.run);
    if (run == nullptr) return;
    if (run->ended) return facts_.report(Broken::kHistory, at_, "run {} ends twice", end.run);
    run->ended = true;
    run->over_at = at_;
    facts_.processes[run->start.process].last_active_at = at_;
    running_[run->start.process].erase(end.run);
  }

  void see(const Superseded& seen) {
    if (RunFacts* run = find(seen.run)) run->superseded = true;
  }

  void see(const Stopped& stop) {
    stopped_.insert(stop.process);
    for (const Run run : running_[stop.process]) facts_.runs.at(run).stopped = true;
  }

  void see(const Continued& wake) { stopped_.erase(wake.process); }
  void see(const Killed& kill) { mark_killed(facts_.processes[kill.process]); }

  void see(const SupervisorKilled&) {
    facts_.first_supervisor_kill = std::min(facts_.first_supervisor_kill, at_);
  }

  void see(const PowerCut&) {
    ++facts_.last_era;
    for (auto& [number, process] : facts_.processes) mark_killed(process);
  }

  void see(const auto&) {}

  void mark_killed(ProcessFacts& process) const { process.killed_at = std::min(process.killed_at, at_); }

  RunFacts* find(Run run) {
    const auto found = facts_.runs.find(run);
    if (found != facts_.runs.end()) return &found->second;
    facts_.report(Broken::kHistory, at_, "run {} never started", run);
    return nullptr;
  }

  Facts& facts_;
  Position at_ = 0;
  std::unordered_map<Process, std::unordered_set<Run>> running_;
  std::unordered_set<Process> stopped_;
};

}  // namespace

void gather_runs(Facts& facts) { RunGatherer{facts}.gather(); }

}  // namespace tuowei2::checker
