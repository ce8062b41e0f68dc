#include "client/tether.hpp"

#include <fmt/core.h>

#include "client/bell.hpp"
#include "control/connection.hpp"
#include "model/names.hpp"
#include "os/socket.hpp"

namespace tuowei2::client {
namespace {

constexpr Duration kFirstPause = std::chrono::milliseconds{2};
constexpr Duration kLongestPause = std::chrono::milliseconds{100};

}  // namespace

int Tether::kick_descriptor() {
  if (!kick_) kick_.emplace(os::make_event());
  return kick_->get();
}

std::optional<Error> Tether::await(Instant absent_deadline, Instant deadline) {
  std::unique_lock lock{mutex_};
  if (!stopping_ && !thread_.joinable()) {
    kick_descriptor();
    thread_ = start_thread("tuowei2-link", [this] { run(); });
  } else if (!stopping_ && start_ == Start::kWhileAwaited) {
    kick();
  }
  const std::uint64_t failures_before = failures_;
  ++waiters_;
  std::optional<Error> why;
  while (!why && !attached_) {
    const Instant now = os::steady_now();
    const bool failed = failures_ != failures_before;
    const bool absent = failed && failure_->code() == TUOWEI2_NO_SUPERVISOR;
    if (failure_is_final_ || (failed && !absent && start_ == Start::kWhileAwaited) ||
        (absent && !asking_ && now >= std::min(absent_deadline, deadline))) {
      why = failure_;
    } else if (stopping_) {
      why.emplace(TUOWEI2_CLOSED, "it was closed before it had attached");
    } else if (now >= deadline) {
      why.emplace(TUOWEI2_NO_SUPERVISOR,
                  fmt::format("no supervisor at {} has answered in time: check that tuowei2d is running",
                              printable(context_.settings.registry_address)));
    } else {
      changed_.wait_until(lock, now < absent_deadline ? std::min(absent_deadline, deadline) : deadline);
    }
  }
  --waiters_;
  return why;
}

void Tether::stop() {
  std::thread thread;
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
    thread.swap(thread_);
  }
  changed_.notify_all();
  if (!thread.joinable()) return;
  kick();
  thread.join();
}

void Tether::run() {
  Duration pause = kFirstPause;
  while (!stopping_) {
    try {
      attach_and_watch();
    } catch (const Error& failure) {
      const bool retry = should_retry(failure);
      if (attached_.exchange(false)) {
        pause = kFirstPause;
        on_hang_up();
      }
      if (!retry) on_refused(failure);
      const std::lock_guard lock{mutex_};
      asking_ = false;
      ++failures_;
      failure_ = failure;
      failure_is_final_ = !retry;
      changed_.notify_all();
      if (!retry) break;
    }
    sleep(-1, deadline_after(pause));
    pause = std::min(2 * pause, kLongestPause);
    std::unique_lock lock{mutex_};
    if (tries_only_while_awaited() && waiters_ == 0) {
      lock.unlock();
      sleep(-1, kNever);
      pause = kFirstPause;
    }
  }
  attached_ = false;
  on_finished();
}

bool Tether::sleep(int socket, Instant deadline) {
  if (stopping_) return false;
  if (os::wait_readable(socket, interruptions(), deadline)) return true;
  os::clear_event(kick_->get());
  on_interrupted();
  return false;
}

bool Tether::wait_to_receive(const control::Connection& connection) {
  while (!sleep(connection.socket(), kNever)) {
    if (stopping_) return false;
  }
  return true;
}

void Tether::attach_and_watch() {
  control::Connection connection{context_.settings, Instant{}};
  const ClosedInChild closed_in_child{connection.socket()};
  asking_ = true;
  send_attach(connection);
  // A supervisor that listens may be stopped, or still recovering: it gets as long as it needs.
  if (!wait_to_receive(connection)) return;
  receive_answer(connection);
  name_in_use_since_.reset();
  if (std::exchange(last_logged_code_, TUOWEI2_OK) != TUOWEI2_OK) {
    context_.log(TUOWEI2_LOG_INFO, describe() + " is attached");
  }
  {
    const std::lock_guard lock{mutex_};
    attached_ = true;
    asking_ = false;
  }
  changed_.notify_all();
  watch(connection);
}

bool Tether::should_retry(const Error& failure) {
  const tuowei2_code code = failure.code();
  if (tries_only_while_awaited())
    return true;  // The sender that waits is told, and the next one tries again.

  bool retry = code == TUOWEI2_NO_SUPERVISOR;
  if (!attached_ && code == TUOWEI2_NAME_IN_USE) {
    if (!name_in_use_since_) name_in_use_since_ = os::steady_now();
    retry = os::steady_now() - *name_in_use_since_ < kNameInUsePatience;
  } else if (!attached_ && holds_work()) {
    // What holds work outwaits what an operator can mend.
    retry = retry || code == TUOWEI2_DENIED || code == TUOWEI2_LIMIT || code == TUOWEI2_SYSTEM;
  }
  // One line for each kind of trouble in a row.
  if (retry && std::exchange(last_logged_code_, code) != code) {
    context_.log(TUOWEI2_LOG_WARN, fmt::format("{} keeps trying to attach: {}", describe(), failure.what()));
  }
  return retry;
}

}  // namespace tuowei2::client
