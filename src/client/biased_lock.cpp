#include "client/biased_lock.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "os/wait.hpp"
#include "shm_layout/frame.hpp"

namespace tuowei2::client {
namespace {

template <class Done>
void spin_until(Done done) {
  constexpr unsigned kSpins = 16;
  constexpr unsigned kYields = 256;
  for (unsigned round = 0; !done(); ++round) {
    if (round < kSpins) {
      os::relax();
    } else if (round < kYields) {
      std::this_thread::yield();
    } else {
      // A yield never lets a holder of lower real-time priority run.
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }
}

}  // namespace

BiasedLock::BiasedLock() : can_favour_{os::allow_thread_fences()} {}

void BiasedLock::lock_unfavoured() {
  spin_until([&] {
    return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
  });
  if (const Seat* seat = favoured_.load(std::memory_order_relaxed)) {
    favoured_.store(nullptr, std::memory_order_relaxed);
    // order[favour]. Where a later seccomp filter forbids the call, time drains the other thread's stores.
    can_favour_ = os::fence_all_threads();
    if (!can_favour_) std::this_thread::sleep_for(10 * layout::kNap);
    spin_until([&] { return !seat->inside.load(std::memory_order_acquire); });
  }
  entered_by_ = &held_;
  const void* const thread = __builtin_thread_pointer();
  entries_ = std::exchange(last_thread_, thread) == thread ? entries_ + 1 : 0;
  if (entries_ == kEntriesForFavour && can_favour_) favour(thread);
}

void BiasedLock::favour(const void* thread) {
  constexpr std::ptrdiff_t kMostSeats = 1024;
  auto seat = std::ranges::find(seats_, thread, &Seat::thread);
  if (seat == seats_.end()) {
    if (std::ranges::distance(seats_) == kMostSeats) return;
    seats_.emplace_front().thread = thread;
    seat = seats_.begin();
  }
  favoured_.store(&*seat, std::memory_order_release);
}

}  // namespace tuowei2::client
