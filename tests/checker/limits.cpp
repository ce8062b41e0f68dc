// Judges rates and concurrency, where handlers start.
#include <algorithm>
#include <array>
#include <map>

#include "checker/facts.hpp"

namespace tuowei2::checker {
namespace {

using Subject = std::pair<Limit::Scope, std::uint32_t>;

struct Meter {
  Limit limit{};
  std::uint32_t running = 0;
  double excess = 0;  // Over all windows that end now, the most by which starts exceed rate × length.
  std::chrono::nanoseconds measured_at{};
};

std::array<Subject, 3> subjects_of(const Started& start) {
  return {{{Limit::Scope::kGroup, start.group},
           {Limit::Scope::kInstance, start.instance},
           {Limit::Scope::kProcess, start.process}}};
}

std::string subject_name(Subject subject) {
  constexpr std::array kScopes{"group", "instance", "process"};
  return fmt::format("{} {}", kScopes.at(static_cast<std::size_t>(subject.first)), subject.second);
}

/// A run that was given up keeps its slot in its own process, but the group has moved on.
bool takes_slot(const Facts& facts, const RunFacts& run, Subject subject) {
  return subject.first != Limit::Scope::kGroup || !facts.given_up(run);
}

void count_start(Facts& facts, Position at, Subject subject, Meter& meter, std::chrono::nanoseconds now) {
  if (meter.limit.rate <= 0) return;
  const double earned = meter.limit.rate * std::chrono::duration<double>{now - meter.measured_at}.count();
  meter.excess = std::max(0.0, meter.excess - earned) + 1;
  meter.measured_at = now;
  constexpr double kRounding = 1e-3;
  if (meter.excess > meter.limit.burst + facts.rules.late_starts + kRounding) {
    facts.report(Broken::kRate, at, "{} started {:.2f} more than {} a second allows, and its burst is {}",
                 subject_name(subject), meter.excess, meter.limit.rate, meter.limit.burst);
  }
}

}  // namespace

void check_limits(Facts& facts) {
  std::map<Subject, Meter> meters;
  std::chrono::nanoseconds now = std::chrono::nanoseconds::min();
  for (Position at = 0; at < facts.history.size(); ++at) {
    now = std::max(now, facts.history[at].time);
    if (const auto* limit = std::get_if<Limit>(&facts.history[at].what)) {
      Meter& meter = meters[{limit->scope, limit->of}];
      meter = {.limit = *limit, .running = meter.running, .measured_at = now};
    }
    if (const RunFacts* run = facts.run_started_at(at)) {
      for (const Subject& subject : subjects_of(run->start)) {
        Meter& meter = meters[subject];
        count_start(facts, at, subject, meter, now);
        if (!takes_slot(facts, *run, subject)) continue;
        if (++meter.running > meter.limit.concurrency && meter.limit.concurrency != 0) {
          facts.report(Broken::kConcurrency, at, "{} runs {} handlers, and its limit is {}",
                       subject_name(subject), meter.running, meter.limit.concurrency);
        }
      }
    }
    for (auto [over, end] = facts.runs_over_at.equal_range(at); over != end; ++over) {
      for (const Subject& subject : subjects_of(over->second->start)) {
        if (takes_slot(facts, *over->second, subject)) --meters[subject].running;
      }
    }
  }
}

}  // namespace tuowei2::checker
