#pragma once

#include <functional>
#include <memory>

namespace tuowei2::journal {

/// Threads that run jobs for one owner, which collects the results.
class Workers {
 public:
  enum class Manner : std::uint8_t {
    kUsual,
    kGivesWay,  // For long jobs: they keep off the owner's core, and yield to any thread that wakes.
  };

  Workers(std::size_t threads, Manner manner);
  ~Workers();

  void run(std::function<void()> job, std::function<void()> done);
  bool has_pending() const;
  /// Runs `done` for each finished job, or throws what the job threw. No system call if there is none.
  bool poll();
  /// Waits for the jobs that have started, and drops the others and every `done`.
  void abandon() noexcept;
  /// Readable while poll() has something to do.
  int descriptor() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuowei2::journal
