// What send says about the messages that it sent.
#pragma once

#include <limits>

#include "tuowei2/message.hpp"

namespace tuowei2::cli {

void print_receipt(const Receipt& receipt, Wait wait);
void print_receipt_json(const Receipt& receipt, Wait wait);

/// After Wait::kHandled: throws unless there was a target, and every target acked.
void require_acks(const Receipt& receipt);

/// Sums up the receipts of a file.
class Tally {
 public:
  void add(const Receipt& receipt);
  void print(Wait wait) const;
  std::uint64_t count() const { return count_; }

 private:
  struct Range {
    std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t most = 0;

    void include(std::uint64_t value);
    std::string text() const;
  };

  std::uint64_t count_ = 0;
  std::uint64_t duplicates_ = 0;
  std::uint64_t unrouted_ = 0;
  Range ids_;
  Range targets_;
  std::chrono::nanoseconds processing_time_{};
};

}  // namespace tuowei2::cli
