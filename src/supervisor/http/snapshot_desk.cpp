#include "supervisor/http/snapshot_desk.hpp"

#include "os/socket.hpp"
#include "os/wait.hpp"

namespace tuowei2::supervisor::http {

void SnapshotDesk::answer(Snapshot snapshot) {
  os::clear_event(asked_.get());
  answers_.enqueue(std::move(snapshot));
  os::signal_event(answered_.get());
}

std::optional<Snapshot> SnapshotDesk::ask(int interrupt) {
  // However many requests come, the loop gets this long between two questions.
  constexpr std::chrono::milliseconds kRest{10};
  os::wait_readable(-1, interrupt, next_question_);

  Snapshot snapshot;
  while (answers_.try_dequeue(snapshot)) {
    // It came too late for an earlier question.
  }
  os::signal_event(asked_.get());
  const Instant deadline = os::steady_now() + kPatience;
  while (os::wait_readable(answered_.get(), interrupt, deadline)) {
    os::clear_event(answered_.get());
    if (!answers_.try_dequeue(snapshot)) continue;
    next_question_ = os::steady_now() + kRest;
    return snapshot;
  }
  return std::nullopt;
}

}  // namespace tuowei2::supervisor::http
