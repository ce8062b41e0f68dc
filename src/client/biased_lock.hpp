#pragma once

#include <atomic>
#include <cstdint>
#include <forward_list>

namespace tuowei2::client {

/// For sections of a few nanoseconds on the path of every message. An atomic exchange would wait for all of
/// the last message's stores, so a thread that has had the lock to itself for a while is favoured, and enters
/// with plain stores. Any other thread first takes the favour away, which costs it a few microseconds.
///
/// order[favour]: the favoured thread sets `inside`, then reads `favoured_`. The other clears `favoured_`,
/// fences every thread of the process, then reads `inside`. Otherwise both could enter.
class BiasedLock {
 public:
  /// Long enough that losing the favour costs about a nanosecond an entry, however threads take turns.
  static constexpr std::uint32_t kEntriesForFavour = 4096;

  BiasedLock();

  [[gnu::always_inline]] void lock() {
    Seat* const seat = favoured_.load(std::memory_order_acquire);
    if (seat != nullptr && seat->thread == __builtin_thread_pointer()) [[likely]] {
      seat->inside.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (favoured_.load(std::memory_order_acquire) == seat) [[likely]] {  // order[favour]
        entered_by_ = &seat->inside;
        return;
      }
      seat->inside.store(false, std::memory_order_release);
    }
    lock_unfavoured();
  }

  void unlock() { entered_by_->store(false, std::memory_order_release); }

 private:
  /// A thread keeps its seat, as it may still write to `inside` long after it has lost the favour.
  struct Seat {
    const void* thread = nullptr;
    std::atomic<bool> inside = false;
  };

  void lock_unfavoured();
  void favour(const void* thread);

  std::atomic<Seat*> favoured_ = nullptr;
  std::atomic<bool>* entered_by_ = nullptr;

  std::atomic<bool> held_ = false;  // By a thread that is not favoured. It guards the rest.
  bool can_favour_;
  const void* last_thread_ = nullptr;
  std::uint32_t entries_ = 0;  // By that thread, in a row.
  std::forward_list<Seat> seats_;
};

}  // namespace tuowei2::client
