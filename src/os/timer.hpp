#pragma once

#include "model/types.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::os {

/// Signals its descriptor when a time has come. Watch it with Poller::Watch::kEachSignal.
class Timer {
 public:
  Timer();

  /// Replaces any earlier setting.
  void set(Instant when);
  int descriptor() const { return timer_.get(); }

 private:
  Descriptor timer_;
};

}  // namespace tuowei2::os
