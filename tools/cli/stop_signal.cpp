#include "cli/stop_signal.hpp"

#include <atomic>
#include <csignal>

#include "os/wait.hpp"

namespace tuowei2::cli {
namespace {

std::atomic<Instant> first_stop_request = kNever;
static_assert(decltype(first_stop_request)::is_always_lock_free);

void on_stop_signal(int number) {
  const Instant now = os::steady_now();
  Instant first = kNever;
  // Tools such as timeout(1) send one request twice: to the process, and to its group.
  if (first_stop_request.compare_exchange_strong(first, now) || now - first < std::chrono::seconds{1}) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
}

bool stop_requested() { return first_stop_request.load() != kNever; }

}  // namespace tuowei2::cli
