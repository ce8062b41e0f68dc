// Clocks, and ways to wait.
#pragma once

#include <cstdint>
#include <ctime>

#include "model/types.hpp"

namespace tuowei2::os {

inline Instant steady_now() { return std::chrono::steady_clock::now(); }
/// Costs a few cycles, and is behind by up to a scheduler tick.
inline Instant coarse_steady_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Instant{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Between two looks at a word. Like relax() it keeps the processor from running ahead with loads that it
/// would have to undo when the word changes, but it takes far less time.
inline void finish_loads() {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
#endif
}

/// Sleeps while `word` is `expected`, until `deadline` or kNever. May return early. Works across processes.
void futex_wait(const std::uint32_t& word, std::uint32_t expected, Instant deadline);
/// The same, but a wake of `zero`, a word that stays 0, also ends it. True if one did, which before
/// Linux 5.16 is never.
bool futex_wait_either(const std::uint32_t& word, std::uint32_t expected, const std::uint32_t& zero,
                       Instant deadline);
void futex_wake_all(const std::uint32_t& word);

/// False if the system forbids fence_all_threads(). The first call in a process with threads takes
/// milliseconds.
bool allow_thread_fences();
/// Every running thread of this process passes a full memory fence, unless this returns false.
[[nodiscard]] bool fence_all_threads();

enum class Idle : std::uint8_t { kAdaptive, kSpin };

/// Paces a loop that polls for work. It yields rather than only spins, because the process that it waits for
/// may need this very core.
class Spinner {
 public:
  explicit Spinner(Idle idle) : idle_{idle} {}

  /// Call on finding no work. False once it is time to sleep, which with Idle::kSpin is never.
  bool spin();
  /// Call on finding work.
  void reset() { rounds_ = 0; }

  /// Whether it pays this thread to be woken ahead of its work.
  static bool heeds_heralds();
  /// Call on being woken ahead of work.
  void take_herald() {
    reset();
    is_heralded_ = true;
  }

 private:
  Idle idle_;
  bool is_heralded_ = false;
  std::uint32_t rounds_ = 0;
  Instant give_up_{};
};

/// For a thread that floods others with work: lets one of them that shares its core have a turn, before the
/// work has left the caches. A neighbour that keeps the core for long gets a twentieth of the caller's time
/// at most.
void offer_core();

std::uint64_t random_word();

}  // namespace tuowei2::os
