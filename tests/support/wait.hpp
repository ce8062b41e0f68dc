#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

#include "model/types.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::support {

/// How long anything may take on a loaded machine before it counts as stuck.
inline constexpr Duration kPatience = std::chrono::seconds{60};

/// Polls `holds` until it is true. False if the time runs out first.
template <class Condition>
[[nodiscard]] bool eventually(Condition&& holds, Duration timeout = kPatience) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  Duration pause = std::chrono::microseconds{100};
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
    pause = std::min<Duration>(pause * 3 / 2, std::chrono::milliseconds{5});
  }
  return true;
}

/// The same, but throws "gave up waiting until <what>".
template <class Condition>
void wait_until(const std::string& what, Condition&& holds, Duration timeout = kPatience) {
  if (!eventually(holds, timeout)) throw Error{TUOWEI2_SYSTEM, "gave up waiting until " + what};
}

}  // namespace tuowei2::support
