// One seed, from its first message to the verdict.
#pragma once

#include "checker/checker.hpp"
#include "sim/channel_pool.hpp"
#include "sim/plan.hpp"
#include "sim/tally.hpp"

namespace tuowei2::sim {

struct Outcome {
  std::string failure;  // What ended it early, if anything did.
  checker::Verdict verdict;
  checker::History history;

  bool ok() const { return failure.empty() && verdict.ok(); }
};

class Simulator {
 public:
  struct Options {
    Plant plant = Plant::kNone;
    bool traces = false;  // To standard output.
  };

  /// Depends on nothing but its arguments.
  Outcome run(std::uint64_t seed, const Options& options);
  const Tally& tally() const { return tally_; }

 private:
  ChannelPool pool_{kMaxPayloadBytes};
  Tally tally_;
};

}  // namespace tuowei2::sim
