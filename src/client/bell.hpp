// How a client's threads sleep on a channel, and wake each other: the client's half of order[wake].
#pragma once

#include "os/wait.hpp"
#include "shm_layout/channel.hpp"

namespace tuowei2::client {

inline void ring_bell(std::uint32_t& bell) {
  layout::shared(bell).fetch_add(1);
  os::futex_wake_all(bell);
}

/// kNever for a timeout too long to add.
inline Instant deadline_after(Duration timeout) {
  const Instant now = os::steady_now();
  return timeout >= kNever - now ? kNever : now + timeout;
}

/// Spins, then sleeps, until `step` returns 0. Otherwise it returns the ClientWaiting bits that should wake
/// it. False at `deadline`, after a last step.
template <class Step>
bool wait_on_channel(layout::ChannelHeader& header, os::Idle idle, Instant deadline, Step step) {
  os::Spinner spinner{idle};
  std::uint32_t armed = 0;
  std::uint32_t rings = 0;
  while (const std::uint32_t wanted = step()) {
    if (deadline != kNever && os::steady_now() >= deadline) return false;
    if (spinner.spin()) continue;
    if ((wanted & ~armed) == 0) {
      os::futex_wait(header.bell, rings, deadline);
      armed = 0;
    } else {
      rings = layout::shared(header.bell).load();
      layout::shared(header.client_waiting).fetch_or(wanted);
      armed = wanted;
    }
  }
  return true;
}

}  // namespace tuowei2::client
