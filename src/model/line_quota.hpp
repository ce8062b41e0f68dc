#pragma once

#include <cstdint>
#include <utility>

namespace tuowei2 {

/// Counts one kind of log line in a period, and those that were over its limit.
class LineQuota {
 public:
  /// False if this line must be omitted.
  bool admit(std::uint32_t most) {
    const bool fits = written_ < most;
    fits ? ++written_ : ++omitted_;
    return fits;
  }

  void begin_period() { written_ = 0; }
  std::uint64_t take_omitted() { return std::exchange(omitted_, 0); }

 private:
  std::uint64_t written_ = 0;
  std::uint64_t omitted_ = 0;
};

}  // namespace tuowei2
