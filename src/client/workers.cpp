#include "client/workers.hpp"

#include "client/host.hpp"

namespace tuowei2::client {

void Workers::summon(std::size_t most, const std::function<std::function<void()>()>& make_body) {
  std::unique_lock lock{mutex_};
  if (stopped_) return;
  if (resting_ == 0 && threads_.size() < most) {
    threads_.reserve(most);  // A failure after the start would drop a running thread.
    threads_.push_back(start_thread("tuowei2-handler", make_body()));
    return;
  }
  wanted_ = true;
  lock.unlock();
  summoned_.notify_one();
}

bool Workers::rest() {
  std::unique_lock lock{mutex_};
  ++resting_;
  summoned_.wait(lock, [&] { return wanted_ || stopped_; });
  --resting_;
  wanted_ = false;
  return !stopped_;
}

void Workers::stop() {
  std::unique_lock lock{mutex_};
  stopped_ = true;
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  summoned_.notify_all();
  for (std::thread& thread : threads) finish_thread(thread);
}

}  // namespace tuowei2::client
