// What one seed sets up, and how it leans. Most seeds switch most faults off, so that the rest go deeper.
#pragma once

#include <array>

#include "config/config.hpp"
#include "sim/chance.hpp"

namespace tuowei2::sim {

inline constexpr std::size_t kMaxPayloadBytes = 100'000;
inline constexpr std::array<std::string_view, 3> kEvents{"order.created", "order.paid", "user.login"};

/// One bit for each of kEvents that any of these matches. It does not ask the product.
unsigned events_of(std::span<const std::string> patterns);
std::vector<std::string> draw_patterns(Chance& chance);
/// With every field set.
Limits draw_limits(Chance& chance);

/// The operator seeks, prunes and deletes this group, which no history can follow. It only has to drain.
inline constexpr std::string_view kScratchGroup = "scratch";

enum class Fault : std::uint8_t {
  kJoin,
  kLeave,
  kKillInstance,
  kStopInstance,
  kKillSender,
  kCrash,
  kCrashInsideTurn,
  kCrashBeforeRelease,
  kCrashBeforeAnswer,
  kCrashAtDiskStep,
  kRestart,
  kStallSupervisor,
  kCutPower,
  kFillDisk,
  kStallDisk,
  kFailDisk,
  kCount,
};

/// A bug that the test slips in beside the product, to show that it would be caught.
enum class Plant : std::uint8_t {
  kNone,
  kChangedKey,          // In the outbox, so that the message escapes its key's order.
  kLostSend,            // A frame in the outbox becomes one that the supervisor does not store.
  kDoubledRate,         // The product is given twice the limit that the history has.
  kDoubledConcurrency,  // Likewise.
  kLostSignal,          // A client does not wake the supervisor.
};

struct Plan {
  Plan(Chance& chance, Plant plant);

  Plant plant;
  config::Settings settings;  // Its groups are those that the history follows, in order.
  bool has_scratch_group = false;
  bool follows_every_message = false;

  Duration length{};     // Of the time with sends and faults.
  Duration step_time{};  // The most that one step takes.
  Duration disk_time{};
  double disk_delay = 0;
  double interleaving = 0;  // That a client moves at a point inside the supervisor's turn.

  std::uint32_t senders = 0;
  std::uint32_t bursts = 0;  // Of sends, for each sender.
  std::uint32_t burst_length = 0;
  std::uint32_t keys = 0;
  std::uint32_t payload_bytes = 0;  // The most, unless it spills.
  double keyless = 0;
  double tracked = 0;
  double deduplicated = 0;
  double spilled = 0;

  Duration handler_time{};
  double slow = 0;
  double retries = 0;
  double fatal = 0;
  double poisonous = 0;
  double instance_limits = 0;

  std::vector<Fault> faults;  // To draw from.
  Duration fault_gap{};
  Duration command_gap{};  // Zero: the operator stays away.
};

}  // namespace tuowei2::sim
