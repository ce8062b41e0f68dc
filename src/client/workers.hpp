// The threads of one subscription, made as they are needed.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tuowei2::client {

/// Safe from any thread.
class Workers {
 public:
  /// Wakes a resting thread, or starts one on `make_body()` if there are fewer than `most`. Otherwise the
  /// next to rest goes straight on. Throws if no thread can be started.
  void summon(std::size_t most, const std::function<std::function<void()>()>& make_body);
  /// Waits to be summoned. False once stopped.
  bool rest();
  /// Waits for every thread but the caller's.
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable summoned_;
  std::vector<std::thread> threads_;
  std::size_t resting_ = 0;
  bool wanted_ = false;
  bool stopped_ = false;
};

}  // namespace tuowei2::client
