#pragma once

#include "os/wait.hpp"

namespace tuowei2::supervisor {

/// A steady clock that leaves out the time during which this process was stopped, so that such time counts
/// against no heartbeat or ack window.
class AwakeClock {
 public:
  /// `slept` is the longest that the caller meant to sleep since the last reading.
  Now read(Duration slept = {}) {
    constexpr std::chrono::milliseconds kLongestTurn{20};
    const Instant real = os::steady_now();
    now_ += std::min(real - real_, slept + kLongestTurn);
    real_ = real;
    return {now_, os::wall_now()};
  }

 private:
  Instant real_ = os::steady_now();
  Instant now_ = real_;
};

}  // namespace tuowei2::supervisor
