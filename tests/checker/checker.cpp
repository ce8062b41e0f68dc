#include "checker/checker.hpp"

#include <algorithm>
#include <ostream>

#include "checker/facts.hpp"

namespace tuowei2::checker {

Facts::Facts(const History& history, const Rules& rules, Verdict& verdict)
    : history{history}, rules{rules}, verdict{verdict} {}

MessageFacts* Facts::find(Message message) {
  const auto found = message_index.find(message);
  return found == message_index.end() ? nullptr : &messages[found->second];
}

const RunFacts* Facts::run_started_at(Position position) const {
  const auto* start = std::get_if<Started>(&history[position].what);
  if (start == nullptr) return nullptr;
  const auto found = runs.find(start->run);
  return found != runs.end() && found->second.started_at == position ? &found->second : nullptr;
}

bool Facts::given_up(const RunFacts& run) const {
  // A stopped handler cannot see that it was superseded if it never wakes, or wakes without its supervisor.
  return run.superseded || (run.stopped && (!run.ended || first_supervisor_kill < run.over_at));
}

void Facts::add_violation(Broken rule, Position position, const std::string& text) {
  constexpr std::ptrdiff_t kShownPerRule = 5;
  ++verdict.violation_count;
  if (std::ranges::count(verdict.violations, rule, &Violation::rule) < kShownPerRule) {
    verdict.violations.push_back({rule, fmt::format("event {}: {}", position, text)});
  }
}

Verdict check(const History& history, const Rules& rules) {
  Verdict verdict;
  Facts facts{history, rules, verdict};
  gather_runs(facts);
  check_sends(facts);
  check_handling(facts);
  check_limits(facts);
  verdict.messages = facts.messages.size();
  verdict.runs = facts.runs.size();
  return verdict;
}

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
  out << fmt::format("{} messages, {} handler runs, {} excused repeats, {} excused losses, {} violations",
                     verdict.messages, verdict.runs, verdict.excused_repeats, verdict.excused_losses,
                     verdict.violation_count);
  for (const Violation& violation : verdict.violations) out << "\n  " << violation.text;
  return out;
}

}  // namespace tuowei2::checker
