#include "os/wait.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "os/descriptor.hpp"

namespace tuowei2::os {
namespace {

/// The other thread has probably had a whole time slice.
constexpr std::chrono::milliseconds kLongYield{1};

}  // namespace

void futex_wait(const std::uint32_t& word, std::uint32_t expected, Instant deadline) {
  const std::int64_t ns = deadline.time_since_epoch().count();
  const timespec until{.tv_sec = ns / 1'000'000'000, .tv_nsec = ns % 1'000'000'000};
  // The BITSET form takes an absolute time on CLOCK_MONOTONIC, which is steady_clock.
  ::syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, expected, deadline == kNever ? nullptr : &until, nullptr,
            FUTEX_BITSET_MATCH_ANY);
}

void futex_wake_all(const std::uint32_t& word) {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool allow_thread_fences() {
  return ::syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool fence_all_threads() { return ::syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0; }

bool Spinner::spin() {
  constexpr std::uint32_t kRoundsBeforeYield = 4;
  constexpr std::chrono::microseconds kSpinTime{50};  // About two futex wakes.
  if (rounds_ < kRoundsBeforeYield) {
    if (++rounds_ == kRoundsBeforeYield && idle_ == Idle::kAdaptive) give_up_ = steady_now() + kSpinTime;
    relax();
    return true;
  }
  if (idle_ == Idle::kSpin) return ::sched_yield() == 0;

  // A yield can hand a busy thread a whole time slice, during which nothing can wake us. A sleeper is woken
  // ahead of such a thread, so after that has happened we sleep at once for a while. That is brief unless it
  // happens again straight away, as a compiler or a collector is busy only for a moment.
  constexpr Duration kLeastShyness = std::chrono::milliseconds{16};
  constexpr Duration kMostShyness = std::chrono::seconds{1};
  thread_local Duration shyness;
  thread_local Instant shy_until;
  const Instant now = steady_now();
  if (now >= give_up_ || now < shy_until) return false;
  ::sched_yield();
  if (steady_now() - now > kLongYield) {
    shyness = now - shy_until < shyness ? std::min(4 * shyness, kMostShyness) : kLeastShyness;
    shy_until = now + shyness;
  }
  return true;
}

void offer_core() {
  thread_local Instant next_offer;
  const Instant now = steady_now();
  if (now < next_offer) return;
  ::sched_yield();
  if (const Duration away = steady_now() - now; away > kLongYield) next_offer = now + 20 * away;
}

std::uint64_t random_word() {
  std::uint64_t word = 0;
  if (::getentropy(&word, sizeof word) != 0) throw_errno("get random bytes");
  return word;
}

}  // namespace tuowei2::os
