// What can only be known by reading a history to its end, for the passes that then judge it in order.
#pragma once

#include <fmt/core.h>

#include <limits>
#include <unordered_map>
#include <utility>

#include "checker/checker.hpp"

namespace tuowei2::checker {

using Position = std::size_t;  // In the history.
inline constexpr Position kNowhere = std::numeric_limits<Position>::max();

struct MessageFacts {
  SendBegun send;
  Position begun_at = 0;
  std::uint32_t sent_in_era = 0;  // Power cuts divide a history into eras.
  std::uint32_t last_seen_in_era = 0;
  std::uint64_t highest_id_before = 0;
  std::uint64_t id = 0;
  bool accepted = false;
  bool refused = false;
  bool must_survive = false;
};

struct RunFacts {
  Started start;
  Position started_at = 0;
  Position over_at = kNowhere;  // Its end, or its process's death.
  bool ended = false;
  bool superseded = false;
  bool stopped = false;  // Its process was stopped while it ran.
};

struct ProcessFacts {
  Position killed_at = kNowhere;
  Position last_active_at = 0;
};

struct Facts {
  Facts(const History& history, const Rules& rules, Verdict& verdict);

  MessageFacts* find(Message message);
  /// Null unless the event at `position` is the start of a run that can be judged.
  const RunFacts* run_started_at(Position position) const;
  /// Whether the supervisor may have gone on without this run.
  bool given_up(const RunFacts& run) const;

  template <class... Values>
  void report(Broken rule, Position position, fmt::format_string<Values...> text, Values&&... values) {
    add_violation(rule, position, fmt::format(text, std::forward<Values>(values)...));
  }

  const History& history;
  const Rules& rules;
  Verdict& verdict;
  std::vector<MessageFacts> messages;  // In the order sent.
  std::unordered_map<Message, std::size_t> message_index;
  std::unordered_map<Run, RunFacts> runs;
  std::unordered_map<Process, ProcessFacts> processes;
  std::unordered_multimap<Position, const RunFacts*> runs_over_at;
  Position first_supervisor_kill = kNowhere;
  std::uint32_t last_era = 0;

 private:
  void add_violation(Broken rule, Position position, const std::string& text);
};

// The passes, in the order that they must run.
void gather_runs(Facts& facts);
void check_sends(Facts& facts);
void check_handling(Facts& facts);
void check_limits(Facts& facts);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace tuowei2::checker
