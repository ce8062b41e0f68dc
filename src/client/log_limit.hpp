#pragma once

#include <mutex>
#include <optional>

#include "model/line_quota.hpp"
#include "model/types.hpp"

namespace tuowei2::client {

/// Keeps lines that every message could cause from flooding a log. Safe from any thread.
class LogLimit {
 public:
  static constexpr std::uint32_t kLines = 10;
  static constexpr std::chrono::seconds kPeriod{10};

  /// Nothing if this line must be omitted, or else how many were since the last.
  std::optional<std::uint64_t> admit(Instant now) {
    const std::lock_guard lock{mutex_};
    if (now >= period_ends_) {
      period_ends_ = now + kPeriod;
      quota_.begin_period();
    }
    if (!quota_.admit(kLines)) return std::nullopt;
    return quota_.take_omitted();
  }

  std::uint64_t take_omitted() {
    const std::lock_guard lock{mutex_};
    return quota_.take_omitted();
  }

 private:
  std::mutex mutex_;
  Instant period_ends_{};
  LineQuota quota_;
};

}  // namespace tuowei2::client
