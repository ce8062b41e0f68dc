// How a direct publisher or subscriber waits: the sleeping half of order[nap].
#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "os/poller.hpp"
#include "os/timer.hpp"
#include "os/wait.hpp"

namespace tuowei2::client::direct {

/// For one thread, except where it says otherwise.
class Sleeper {
 public:
  Sleeper(std::uint64_t& sleeps, os::Idle idle);

  // From any thread.
  void listen_to(int doorbell);
  void stop_listening_to(int doorbell);
  void nudge() const { os::signal_event(nudges_.get()); }

  /// Spins, then sleeps, until `ready()`, which it calls `looks` times between system calls. False at
  /// `deadline`.
  template <class Ready>
  bool wait(Instant deadline, std::size_t looks, Ready ready) {
    os::Spinner spinner{idle_};
    std::optional<Instant> sleep_until;
    for (;;) {
      for (std::size_t look = 0; look < looks; ++look) {
        if (ready()) {
          get_up();
          return true;
        }
      }
      if (deadline != kNever && os::steady_now() >= deadline) return false;
      if (sleep_until) {
        take_signals(std::min(*sleep_until, deadline));
        sleep_until.reset();
      } else if (is_announced() || !spinner.spin()) {
        sleep_until = announce();
      }
    }
  }

  /// Tells peers that they need not ring.
  void get_up() {
    if (is_announced()) withdraw();
  }

  /// For the user's own epoll.
  int descriptor();
  bool has_descriptor() const { return static_cast<bool>(nap_timer_); }
  /// Makes descriptor() unreadable until there may be work. Look for work afterwards, and nudge() if there
  /// is.
  void arm_descriptor();

 private:
  bool is_announced() const { return announced_ % 2 == 1; }
  /// Returns how long the next sleep may last, provided that a look comes in between.
  Instant announce();
  void withdraw();
  void take_signals(Instant deadline);

  std::uint64_t& sleeps_;
  os::Idle idle_;
  std::uint64_t announced_ = 0;
  bool answered_ = false;  // Someone may have rung for this announcement, and will not again.
  Instant nap_ends_{};

  os::Poller signals_;
  os::Descriptor nudges_ = os::make_event();
  std::optional<os::Timer> nap_timer_;

  std::mutex mutex_;
  std::set<int> doorbells_;
};

}  // namespace tuowei2::client::direct
