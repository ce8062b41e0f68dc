#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "os/wait.hpp"

namespace tuowei2::client {

/// For sections of a few nanoseconds on the path of every message, where a mutex's second atomic would show.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait_and_lock();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned kSpins = 16;
    constexpr unsigned kYields = 256;
    for (unsigned round = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire); ++round) {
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

  std::atomic<bool> held_ = false;
};

}  // namespace tuowei2::client
