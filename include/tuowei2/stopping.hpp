// Ending a service on SIGTERM or Ctrl-C with nothing run twice. Only these functions set a signal's action.
#pragma once

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "tuowei2/subscription.hpp"

namespace tuowei2 {
namespace detail {

using StopTime = std::chrono::steady_clock::time_point;

inline std::atomic<StopTime> first_stop_request = StopTime::max();
static_assert(decltype(first_stop_request)::is_always_lock_free);

inline void on_stop_signal(int number) {
  const StopTime now = std::chrono::steady_clock::now();
  StopTime first = StopTime::max();
  // Tools such as timeout(1) send one request twice: to the process, and to its group.
  if (first_stop_request.compare_exchange_strong(first, now) || now - first < std::chrono::seconds{1}) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace detail

/// From now on SIGTERM and Ctrl-C only make stop_requested() true. Another, a second or more after the first,
/// ends the process at once.
inline void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = detail::on_stop_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
}

inline bool stop_requested() { return detail::first_stop_request.load() != detail::StopTime::max(); }

/// Catches the stop signals, waits for one or until all the subscriptions have ended, and closes them. Throws
/// as wait_ended() and close() do. Given none, it waits only for a signal.
template <std::same_as<Subscription>... Each>
void run_until_stopped(Each&... subscriptions) {
  constexpr int kGlanceMs = 100;
  catch_stop_signals();
  while (!stop_requested()) {
    const auto ended = (std::size_t{0} + ... + std::size_t{subscriptions.wait_ended({})});
    if (ended == std::max(sizeof...(Each), std::size_t{1})) break;
    ::poll(nullptr, 0, kGlanceMs);  // A sleep that a signal cuts short.
  }
  (subscriptions.close(), ...);
}

}  // namespace tuowei2
