#pragma once

#include "model/types.hpp"

namespace tuowei2::core {

/// Chooses the deliveries that a group times: the first kEachSecond of every second, then one in kStride.
class Sampler {
 public:
  static constexpr std::uint32_t kEachSecond = 1000;
  static constexpr std::uint8_t kStride = 127;  // A prime, so that it falls in with no rhythm of the traffic.

  void keep_time(Instant now) {
    if (now < second_ends_) return;
    second_ends_ = now + std::chrono::seconds{1};
    if (singles_left_ == 0) stride_left_ = countdown_;
    singles_left_ = kEachSecond;
    countdown_ = 1;
  }

  /// How many deliveries the next one stands for: 0 unless it is chosen.
  std::uint8_t weigh_next() {
    if (--countdown_ != 0) [[likely]]
      return 0;
    if (singles_left_ == 0) return countdown_ = kStride;
    countdown_ = --singles_left_ == 0 ? stride_left_ : 1;
    return 1;
  }

 private:
  std::uint32_t countdown_ = 1;
  std::uint32_t singles_left_ = kEachSecond;
  std::uint32_t stride_left_ = kStride;  // Of the stride that the start of this second cut short.
  Instant second_ends_{};
};

}  // namespace tuowei2::core
