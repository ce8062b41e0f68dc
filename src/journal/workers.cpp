#include "journal/workers.hpp"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

// The kernel's headers, which liburing brings into a unity build, define a macro of this name.
#undef BLOCK_SIZE
#include <concurrentqueue/concurrentqueue.h>

#include "os/descriptor.hpp"

namespace tuowei2::journal {

namespace {

/// From Linux 6.12, a thread that wakes takes the core at once from one with a longer time slice. Our share
/// of the core stays the same, and older kernels ignore this.
void lengthen_time_slice() {
  struct {  // sched_setattr(2). The C library declares it only from 2.41.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime_ns = 6'000'000;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// Keeps this thread off one core while it lasts, if it may use another. The scheduler is slow to part two
/// busy threads.
class CoreShunned {
 public:
  explicit CoreShunned(int core) {
    if (core < 0 || ::sched_getaffinity(0, sizeof allowed_, &allowed_) != 0) return;
    cpu_set_t others = allowed_;
    CPU_CLR(core, &others);
    has_moved_ = ::sched_setaffinity(0, sizeof others, &others) == 0;
  }
  CoreShunned(const CoreShunned&) = delete;
  CoreShunned& operator=(const CoreShunned&) = delete;
  ~CoreShunned() {
    if (has_moved_) ::sched_setaffinity(0, sizeof allowed_, &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool has_moved_ = false;
};

}  // namespace

struct Workers::State {
  struct Task {
    std::function<void()> job;
    std::function<void()> done;
    int owner_core = -1;
    std::exception_ptr failure;
  };

  State() { ::sem_init(&queued, 0, 0); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    stopping = true;
    for (std::size_t left = threads.size(); left != 0; --left) ::sem_post(&queued);
    threads.clear();
    ::sem_destroy(&queued);
  }

  void work(Manner manner) {
    if (manner == Manner::kGivesWay) lengthen_time_slice();
    sigset_t all{};
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    ::pthread_setname_np(::pthread_self(), "journal");
    for (;;) {
      if (::sem_wait(&queued) != 0) continue;
      if (stopping) return;
      Task task = take(waiting);
      try {
        const CoreShunned shunned{manner == Manner::kGivesWay ? task.owner_core : -1};
        if (!abandoning) task.job();
      } catch (...) {
        task.failure = std::current_exception();
      }
      task.job = nullptr;
      finished.enqueue(std::move(task));
      ++finished_count;
      os::signal_event(event.get());
    }
  }

  /// For a task that has been counted: the queue may seem empty for a moment all the same.
  static Task take(moodycamel::ConcurrentQueue<Task>& queue) {
    Task task;
    while (!queue.try_dequeue(task)) std::this_thread::yield();
    return task;
  }

  /// The event is signalled after the count rises, so it is read until it has caught up.
  void clear_signals() {
    eventfd_t signals = 0;
    if (signals_read < collected && ::eventfd_read(event.get(), &signals) == 0) signals_read += signals;
  }

  moodycamel::ConcurrentQueue<Task> waiting{32};
  moodycamel::ConcurrentQueue<Task> finished{32};
  sem_t queued{};  // moodycamel's blocking queue would spin before each sleep.
  os::Descriptor event = os::make_event();
  std::atomic<std::uint64_t> finished_count = 0;
  std::atomic<bool> abandoning = false;
  std::atomic<bool> stopping = false;
  std::uint64_t started = 0;
  std::uint64_t collected = 0;
  std::uint64_t signals_read = 0;
  std::vector<std::jthread> threads;
};

Workers::Workers(std::size_t threads, Manner manner) : state_{std::make_unique<State>()} {
  while (state_->threads.size() < threads)
    state_->threads.emplace_back([&state = *state_, manner] { state.work(manner); });
}

Workers::~Workers() = default;

void Workers::run(std::function<void()> job, std::function<void()> done) {
  if (!state_->waiting.enqueue({std::move(job), std::move(done), ::sched_getcpu()})) throw std::bad_alloc{};
  ++state_->started;
  ::sem_post(&state_->queued);
}

bool Workers::has_pending() const { return state_->collected < state_->started; }

bool Workers::poll() {
  State& state = *state_;
  const std::uint64_t before = state.collected;
  for (state.clear_signals(); state.collected < state.finished_count;) {
    const State::Task task = State::take(state.finished);
    ++state.collected;
    state.clear_signals();
    if (state.abandoning) continue;
    if (task.failure) std::rethrow_exception(task.failure);
    task.done();
  }
  return state.collected != before;
}

void Workers::abandon() noexcept {
  state_->abandoning = true;
  for (poll(); has_pending(); poll()) {
    pollfd readable{.fd = descriptor(), .events = POLLIN};
    ::poll(&readable, 1, -1);
  }
  state_->abandoning = false;
}

int Workers::descriptor() const { return state_->event.get(); }

}  // namespace tuowei2::journal
