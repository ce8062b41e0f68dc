// How a client's threads sleep on a channel, and wake each other: the client's half of order[wake].
#pragma once

#include "os/wait.hpp"
#include "shm_layout/channel.hpp"
#include "tuowei2/tuowei2.h"

namespace tuowei2::client {

inline void ring_bell(std::uint32_t& bell) {
  layout::shared(bell).fetch_add(1);
  os::futex_wake_all(bell);
}

/// What a channel's client sleeps on, and rings.
struct Bells {
  layout::ChannelHeader& header;
  const std::uint32_t* heralds;

  /// Read it before looking for work, and give it to sleep().
  std::uint32_t rings() const { return layout::shared(header.bell).load(); }
  void ring() const { ring_bell(header.bell); }

  /// True if a herald ended it.
  bool sleep(std::uint32_t rings, Instant deadline) const {
    const layout::Herald herald = layout::shared(header.herald).load(std::memory_order_relaxed);
    if (herald != 0 && os::Spinner::heeds_heralds())
      return os::futex_wait_either(header.bell, rings, heralds[herald], deadline);
    os::futex_wait(header.bell, rings, deadline);
    return false;
  }

  void herald_audience() const {
    for (const layout::Herald& place : header.audience) {
      const layout::Herald herald = layout::shared(place).load(std::memory_order_relaxed);
      if (herald != 0) os::futex_wake_all(heralds[herald]);
    }
  }
};

/// kNever for a timeout too long to add.
inline Instant deadline_after(Duration timeout) {
  const Instant now = os::steady_now();
  return timeout >= kNever - now ? kNever : now + timeout;
}

/// What tuowei2_set_interrupt_check has given a thread.
struct Interrupt {
  tuowei2_interrupt_check_fn check = nullptr;
  Duration interval{};

  /// When a wait must next look up.
  Instant next_pause(Instant deadline) const {
    return check == nullptr ? deadline : std::min(deadline, deadline_after(interval));
  }
};
inline thread_local constinit Interrupt this_thread_interrupt;

/// Spins, then sleeps, until `step` returns 0. Otherwise it returns the ClientWaiting bits that should wake
/// it. False at `deadline` or an interrupt, after a last step.
template <class Step>
bool wait_on_channel(Bells bells, os::Idle idle, Instant deadline, Step step) {
  os::Spinner spinner{idle};
  std::uint32_t armed = 0;
  std::uint32_t rings = 0;
  const Interrupt interrupt = this_thread_interrupt;
  Instant pause = interrupt.next_pause(deadline);
  while (const std::uint32_t wanted = step()) {
    if (pause != kNever && os::steady_now() >= pause) {
      if (pause == deadline || interrupt.check() != 0) return false;
      pause = interrupt.next_pause(deadline);
      continue;
    }
    if (spinner.spin()) continue;
    if ((wanted & ~armed) == 0) {
      if (bells.sleep(rings, pause)) spinner.take_herald();
      armed = 0;
    } else {
      rings = bells.rings();
      layout::shared(bells.header.client_waiting).fetch_or(wanted);
      armed = wanted;
    }
  }
  return true;
}

}  // namespace tuowei2::client
