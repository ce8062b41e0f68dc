#pragma once

#include <algorithm>
#include <cmath>

#include "model/settings.hpp"

namespace tuowei2::core {

/// A token bucket whose limit holds where handlers start, not where they are handed over. A token is taken at
/// hand-over and keeps its place in the bucket until the start is seen, so tokens in the bucket and
/// deliveries yet to start never total more than the burst.
class RateGate {
 public:
  /// A new limit's bucket was empty when a handler could last have started, so that a restart or a change
  /// grants no second burst.
  void set(const Limits& limits, Instant quiet_since) {
    const double rate = limits.rate.value_or(kNoRateLimit);
    const double burst = limits.burst ? *limits.burst : std::max(1.0, std::floor(rate / 10));
    if (rate == rate_ && burst == burst_) return;
    rate_ = rate;
    burst_ = burst;
    limited_ = rate != kNoRateLimit;
    empty(quiet_since);
  }

  void empty(Instant now) {
    tokens_ = 0;
    taken_ = 0;
    filled_at_ = now;
  }

  /// Call before `unstarted` falls, and before asking for tokens.
  void refill(Instant now, std::size_t unstarted) {
    if (!limited_) return;
    // A start that was seen after the clock was last read may be later than that reading, so its place in the
    // bucket is free only from this one.
    const std::size_t held = std::max(held_, unstarted);
    held_ = now == filled_at_ ? held : unstarted;
    const double earned = rate_ * std::chrono::duration<double>{now - filled_at_}.count();
    tokens_ = std::min(tokens_ + earned, std::max(tokens_, burst_ - static_cast<double>(held)));
    filled_at_ = now;
  }

  bool is_open() const { return !limited_ || tokens_ >= 1; }
  void take() {
    if (!limited_) return;
    --tokens_;
    ++taken_;
    ++held_;
  }
  /// For a delivery that was taken back before it started. One from before the limit was set paid nothing.
  void refund() {
    if (taken_ == 0) return;
    ++tokens_;
    --taken_;
  }

  /// When it is worth trying again. kNever if the gate is open, or if only a start can open it.
  Instant opens_at(std::size_t unstarted) const {
    const double room = burst_ - static_cast<double>(unstarted);
    if (is_open() || room < 1) return kNever;
    if (burst_ - static_cast<double>(held_) < 1 + room / 4 && held_ > unstarted) return filled_at_;
    // At a high rate, wake once for a millisecond's worth.
    const double wanted = std::max(1.0, std::min(rate_ / 1000, room / 4));
    const std::chrono::duration<double> wait{std::min((wanted - tokens_) / rate_, 3600.0)};
    return filled_at_ + std::chrono::ceil<Duration>(wait);
  }

  /// The bucket is nearer empty than full.
  bool is_holding_back() const { return limited_ && tokens_ < std::max(1.0, burst_ / 2); }
  double burst() const { return burst_; }

 private:
  bool limited_ = false;
  double rate_ = kNoRateLimit;
  double burst_ = kNoRateLimit;
  double tokens_ = 0;
  std::uint64_t taken_ = 0;  // Under this limit.
  std::size_t held_ = 0;
  Instant filled_at_{};
};

}  // namespace tuowei2::core
