// What all actors of one seed share: the clock, the choices, and the record of what happened.
#pragma once

#include <fmt/core.h>

#include <memory>

#include "checker/history.hpp"
#include "sim/plan.hpp"
#include "sim/tally.hpp"

namespace tuowei2::sim {

/// A broken promise that the history cannot show. It ends the seed.
struct Failure {
  std::string text;
};

/// A process. Nothing else moves during its step, except inside the supervisor's.
class Actor {
 public:
  virtual ~Actor() = default;
  /// When it would run if nothing else happened.
  virtual Instant due() const = 0;
  virtual void step() = 0;
};

inline constexpr Instant kAtOnce{};

struct SentMessage {
  std::size_t event = 0;  // In kEvents.
  std::string key;
  std::string dedup_id;
  std::size_t payload_bytes = 0;
};

/// The handlers that one group has started on one message.
struct Attempts {
  std::uint32_t count = 0;
  bool was_fatal = false;
  checker::Message message = 0;
  checker::Run last = 0;
  checker::Process last_process = 0;
  Instant last_started{};
  bool may_be_evicted = false;
};

/// A payload or a reply that tells which message it belongs to. At least 8 bytes.
std::string make_payload(checker::Message message, std::size_t bytes);
/// 0 unless it is whole.
checker::Message message_in(std::string_view payload);

struct World {
  World(std::uint64_t seed, Plant plant, Tally& tally, bool traces)
      : chance{seed}, plan{chance, plant}, tally{tally}, traces{traces} {}

  template <class... Values>
  void trace(fmt::format_string<Values...> text, Values&&... values) const {
    if (traces) print(fmt::format(text, std::forward<Values>(values)...));
  }
  template <class... Values>
  void require(bool holds, fmt::format_string<Values...> otherwise, Values&&... values) const {
    if (!holds) throw Failure{fmt::format(otherwise, std::forward<Values>(values)...)};
  }
  WallTime wall() const { return WallTime{now.time_since_epoch() + std::chrono::hours{500'000}}; }
  void count(std::string_view exercise) { ++tally[exercise]; }
  void record(const checker::Happening& what) { history.push_back({now.time_since_epoch(), what}); }

  /// Records what the history is to hold the product to. Returns what the product is to be given.
  Limits record_limits(checker::Limit::Scope scope, std::uint32_t of, Limits limits);
  /// Sends with one event and dedup id must all be answered with one id.
  void check_dedup(checker::Message message, MessageId id);
  /// The history's number for a group, if it follows it.
  std::optional<checker::Group> number_of(std::string_view group) const;

  Chance chance;
  const Plan plan;
  Tally& tally;
  const bool traces;

  Instant now{std::chrono::hours{1}};
  bool is_draining = false;  // No more sends or faults.
  checker::History history;
  std::uint32_t processes = 0;
  std::uint32_t supervisors = 0;
  std::uint32_t senders_open = 0;
  checker::Run runs = 0;
  std::uint64_t client_steps = 0;

  std::vector<SentMessage> sent{1};  // By number, from 1.
  std::map<std::pair<checker::Group, MessageId>, Attempts> attempts;
  std::map<std::pair<std::size_t, std::string>, MessageId> dedup_ids;  // Since the last power cut.
  std::vector<checker::DeadLetter> logged_deaths;  // Likewise. A crash may have undone one.
  std::vector<std::string> groups;                 // Those that the history follows.
  checker::Groups paused = 0;                      // For certain.
  std::map<std::string, Limits> overrides;         // By instance. Empty if in doubt.

 private:
  void print(const std::string& line) const;
};

/// Temporary groups are numbered after the configured ones.
inline constexpr std::size_t kMostGroups = 5;

}  // namespace tuowei2::sim
