#pragma once

#include <concurrentqueue/concurrentqueue.h>

#include <optional>

#include "model/snapshot.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::supervisor::http {

/// Where the HTTP thread asks the loop for a snapshot. The loop never waits here.
class SnapshotDesk {
 public:
  static constexpr std::chrono::seconds kPatience{2};

  /// Readable while a question awaits answer().
  int descriptor() const { return asked_.get(); }
  void answer(Snapshot snapshot);

  /// For one thread. Nothing if the loop is silent for kPatience, or once `interrupt` is readable.
  std::optional<Snapshot> ask(int interrupt);

 private:
  os::Descriptor asked_ = os::make_event();
  os::Descriptor answered_ = os::make_event();
  moodycamel::ConcurrentQueue<Snapshot> answers_{1};
  Instant next_question_{};
};

}  // namespace tuowei2::supervisor::http
