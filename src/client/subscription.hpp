// Runs an instance's callbacks, on the library's threads or on the caller's.
#pragma once

#include "client/dispatcher.hpp"
#include "client/workers.hpp"

namespace tuowei2::client {

struct Callbacks {
  tuowei2_handler_fn handler = nullptr;  // Null for a subscription that polls.
  tuowei2_dead_letter_fn on_dead_letter = nullptr;
  UserContext context;
};

/// Where a library thread stands in its loop, which its handler can also turn.
struct Shift {
  /// tuowei2_delivery_next: true if `handling` now shows another delivery.
  bool run_ahead(Handling& handling);

  Role role = Role::kLeader;
  Turn turn;
  bool ahead = false;  // The handler has advanced to `turn`, and left it for the loop.
};

/// Safe from any thread. Each call throws what the C API returns for it. It must be closed before it goes.
class Subscription : public std::enable_shared_from_this<Subscription> {
 public:
  Subscription(std::shared_ptr<Context> context, const Registration& registration, std::uint64_t stop_after,
               Callbacks callbacks);

  std::size_t poll(tuowei2_handler_fn handler, void* context, std::size_t max, Duration timeout);
  std::size_t take(std::span<tuowei2_delivery*> owned, Duration timeout);
  int descriptor();

  /// Starts nothing more. close() must follow.
  void begin_close() { dispatcher_->begin_close(); }
  void close();

  Dispatcher& dispatcher() const { return *dispatcher_; }
  const std::string& group() const { return group_; }
  const std::string& instance() const { return instance_; }

 private:
  void summon();
  void work();
  void run(Handling& handling, tuowei2_handler_fn handler, void* context) const;
  void run_dead_letter(Handling& letter) const;
  void require_polling() const;
  template <class Round>
  void gather(std::size_t max, const std::size_t& count, Duration timeout, Round round);
  void finish_close_asked_inside();
  void finish_close();

  const std::string group_;
  const std::string instance_;
  const ProcessMark process_;
  Callbacks callbacks_;
  const std::shared_ptr<Dispatcher> dispatcher_;
  Workers workers_;
  std::atomic<bool> has_descriptor_ = false;
  std::atomic<bool> warned_of_threads_ = false;

  std::atomic<bool> close_asked_inside_ = false;
  std::atomic<bool> close_claimed_ = false;
  std::mutex closed_mutex_;
  std::condition_variable closed_changed_;
  bool closed_ = false;
};

}  // namespace tuowei2::client
