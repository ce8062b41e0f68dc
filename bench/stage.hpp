// A private supervisor and the client processes of one run.
#pragma once

#include <atomic>
#include <deque>

#include "os/mapping.hpp"
#include "os/wait.hpp"
#include "shape.hpp"

namespace tuowei2::bench {

/// One process's counts, in memory that the stage shares.
struct alignas(128) Tally {
  std::atomic<std::uint64_t> sent;
  std::atomic<std::uint64_t> received;
  std::atomic<std::uint64_t> errors;
  std::atomic<std::uint64_t> number_sum;  // With the count, shows that each message came exactly once.
  std::atomic<bool> ready;
  std::atomic<bool> finished;
};

/// An array, zeroed, that processes forked later share.
template <class Value>
class Shared {
 public:
  explicit Shared(std::size_t count) : count_{count} {
    const std::size_t bytes = std::max<std::size_t>(count, 1) * sizeof(Value);
    mapping_ = {os::make_sealed_memory("bench", bytes).get(), bytes, os::Access::kReadWrite};
  }
  std::span<Value> all() const { return {reinterpret_cast<Value*>(mapping_.data()), count_}; }

 private:
  std::size_t count_;
  os::Mapping mapping_;
};

inline Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>{seconds});
}
inline double to_seconds(Duration time) { return std::chrono::duration<double>{time}.count(); }

enum class Core : std::uint8_t { kClients, kSupervisor };

/// With only two cores, the supervisor's loop gets one and the clients the other.
class Stage {
 public:
  explicit Stage(const Shape& shape);

  support::Supervisor& supervisor() { return supervisor_; }

  /// Runs `body` in a new process. The tally lasts as long as the stage.
  const Tally& fork(const std::function<void(Client&, Tally&)>& body, Core core = Core::kClients);
  void wait_until_ready();
  /// Waits until all are ready, then lets them go. Returns that moment.
  Instant begin();
  /// Throws if a process fails, or if nothing is sent or received for a long time.
  void wait_until(const std::string& what, const std::function<bool()>& holds);
  /// Tells all to stop, and waits for them.
  void end();

  // For the forked processes.
  /// Says that it is ready, and waits for the next begin().
  Instant wait_for_begin(Tally& tally) const;
  bool ending() const { return std::atomic_ref{cues().ending}.load(std::memory_order_relaxed) != 0; }
  void wait_for_end() const;

  /// `sent`, `received` and `errors`, over all processes.
  Report totals() const;
  Duration cpu_time();

 private:
  struct Cues {
    std::uint32_t begins;  // A futex.
    std::uint32_t ending;  // A futex.
    Instant began_at;
  };
  Cues& cues() const { return cues_.all()[0]; }
  std::span<Tally> tallies() const { return tallies_.all().first(children_.size()); }

  const Shape& shape_;
  Shared<Cues> cues_{1};
  Shared<Tally> tallies_;
  std::uint32_t begins_ = 0;  // A forked process keeps the count at its birth.
  support::Supervisor supervisor_;
  std::deque<support::Child> children_;
};

}  // namespace tuowei2::bench
