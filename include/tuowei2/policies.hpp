// The choices that a group has, as `overflow` and `on-dead` in the configuration.
#pragma once

#include <cstdint>

namespace tuowei2 {

/// What a backlog at its limit does.
enum class Overflow : std::uint8_t {
  kBlock,  ///< Sends of the group's events wait, then fail.
  kDrop,   ///< The group misses them.
};

/// What a key does after a dead letter.
enum class OnDead : std::uint8_t {
  kContinue,  ///< Moves on.
  kHold,      ///< Waits for a redrive or a purge.
};

}  // namespace tuowei2
