#include "client/direct/sleeper.hpp"

#include "os/socket.hpp"
#include "shm_layout/direct.hpp"

namespace tuowei2::client::direct {

// Each descriptor is its own tag. Watching for edges means that only doorbells need ever be read.
constexpr auto kEdges = os::Poller::Watch::kEachSignal;

Sleeper::Sleeper(std::uint64_t& sleeps, os::Idle idle) : sleeps_{sleeps}, idle_{idle} {
  signals_.add(nudges_.get(), kEdges, nudges_.get());
}

void Sleeper::listen_to(int doorbell) {
  const std::lock_guard lock{mutex_};
  signals_.add(doorbell, kEdges, doorbell);
  doorbells_.insert(doorbell);
}

void Sleeper::stop_listening_to(int doorbell) {
  const std::lock_guard lock{mutex_};
  if (doorbells_.erase(doorbell) != 0) signals_.remove(doorbell);
}

Instant Sleeper::announce() {
  if (is_announced() && !answered_) return os::steady_now() < nap_ends_ ? nap_ends_ : kNever;
  announced_ += is_announced() ? 2 : 1;
  answered_ = false;
  layout::shared(sleeps_).store(announced_, std::memory_order_relaxed);
  // order[nap]: otherwise the look that follows, and the nap, could begin before peers can see this.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  nap_ends_ = os::steady_now() + layout::kNap;
  return nap_ends_;
}

void Sleeper::withdraw() { layout::shared(sleeps_).store(++announced_, std::memory_order_relaxed); }

void Sleeper::take_signals(Instant deadline) {
  const Duration left = deadline - os::steady_now();
  const auto tags = left > Duration{} ? signals_.wait(left) : signals_.poll();
  const std::lock_guard lock{mutex_};
  for (const std::uint64_t tag : tags) {
    if (!doorbells_.contains(static_cast<int>(tag))) continue;
    os::clear_doorbell(static_cast<int>(tag));
    answered_ = true;
  }
}

int Sleeper::descriptor() {
  if (!nap_timer_) {
    os::Timer timer;
    signals_.add(timer.descriptor(), kEdges, timer.descriptor());
    nap_timer_ = std::move(timer);
    nudge();  // The first poll arms it.
  }
  return signals_.descriptor();
}

void Sleeper::arm_descriptor() {
  take_signals(Instant{});
  const Instant until = announce();
  if (until != kNever) nap_timer_->set(until);
}

}  // namespace tuowei2::client::direct
