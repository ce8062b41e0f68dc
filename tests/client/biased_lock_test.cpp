#include "client/biased_lock.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>
#include <vector>

namespace tuowei2::client {
namespace {

// Each thread in turn enters often enough to be favoured, and the next one breaks in while it still does.
TEST(BiasedLock, lets_one_thread_in_at_a_time_while_the_favour_moves) {
  constexpr std::uint64_t kThreads = 3;
  constexpr std::uint64_t kRounds = 30;
  constexpr std::uint64_t kAlone = BiasedLock::kEntriesForFavour + 100;
  constexpr std::uint64_t kEntries = 2 * kAlone;
  BiasedLock lock;
  std::uint64_t count = 0;
  std::atomic<std::uint64_t> turn = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (std::uint64_t first = 0; first < kThreads; ++first) {
      threads.emplace_back([&, first] {
        for (std::uint64_t round = first; round < kRounds; round += kThreads) {
          while (turn.load(std::memory_order_relaxed) != round) std::this_thread::yield();
          for (std::uint64_t entry = 0; entry < kEntries; ++entry) {
            if (entry == kEntries - 1000) turn.store(round + 1, std::memory_order_relaxed);
            const std::lock_guard held{lock};
            ++count;
          }
        }
      });
    }
  }
  EXPECT_EQ(count, kRounds * kEntries);
}

}  // namespace
}  // namespace tuowei2::client
