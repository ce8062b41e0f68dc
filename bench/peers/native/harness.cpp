#include "harness.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>
#include <system_error>
#include <thread>

namespace peers {

using namespace std::chrono_literals;

struct Board {
  std::atomic<std::uint32_t> unready;
  std::atomic<Clock::time_point> began_at;
  std::atomic<Clock::time_point> ended_at;
  std::atomic<std::uint64_t> sent;
  std::atomic<std::uint64_t> received;
  std::atomic<std::uint64_t> errors;
  std::span<Clock::duration> times;  // Empty if it runs flat out.
};

namespace {

void move_to(int core) {
  if (core < 0) return;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  check_call(sched_setaffinity(0, sizeof only, &only) == 0, "choose a core");
}

/// Runs `body` in a process that cannot outlive this one.
void start(Board& board, int core, const std::function<void()>& body) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  check_call(child >= 0, "fork");
  if (child != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  prctl(PR_SET_TIMERSLACK, 1);
  try {
    move_to(core);
    body();
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    _exit(1);
  }
  board.ended_at = Clock::now();  // The last one stands.
  _exit(0);
}

void await_all() {
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error{"a process of the run failed"};
  }
}

void print_report(const Board& board) {
  std::cout << R"({"sent":)" << board.sent << R"(,"received":)" << board.received << R"(,"errors":)"
            << board.errors;
  if (board.times.empty()) {
    const std::chrono::duration<double> took = board.ended_at.load() - board.began_at.load();
    std::cout << R"(,"per_second":)"
              << static_cast<std::uint64_t>(static_cast<double>(board.sent) / took.count());
  } else {
    std::ranges::sort(board.times);
    for (const auto& [name, thousandths] : {std::pair{"p50_ns", 500}, {"p99_ns", 990}, {"p999_ns", 999}}) {
      std::cout << ",\"" << name << "\":" << board.times[board.times.size() * thousandths / 1000] / 1ns;
    }
  }
  std::cout << "}\n";
}

bool run_peer(const Work& work, const Peer& peer) {
  Board& board = *new (shared_bytes(sizeof(Board))) Board{};
  board.unready = 1 + work.groups + (peer.relay ? 1 : 0);
  if (work.rate != 0 || work.round_trips) {
    board.times = {static_cast<Clock::duration*>(shared_bytes(work.count * sizeof(Clock::duration))),
                   work.count};
  }
  if (peer.set_up) start(board, -1, peer.set_up);
  await_all();
  if (peer.relay) {
    start(board, work.relay_core, [&] {
      Part part{work, board};
      peer.relay(part);
    });
  }
  for (std::uint32_t group = 0; group < work.groups; ++group) {
    start(board, work.receiver_core, [&] {
      Sink sink{work, board};
      peer.receive(sink, group);
      board.received += sink.count();
      board.errors += sink.errors() + (sink.count() == work.count ? 0 : 1);
    });
  }
  start(board, work.sender_core, [&] {
    Source source{work, board};
    peer.send(source);
    board.sent = source.count();
    board.errors += source.errors();
  });
  await_all();
  print_report(board);
  return board.errors == 0;
}

}  // namespace

void check_call(bool worked, const char* action) {
  if (!worked) throw std::system_error{errno, std::generic_category(), std::string{"cannot "} + action};
}

void* shared_bytes(std::size_t size_bytes) {
  void* bytes =
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  check_call(bytes != MAP_FAILED, "map memory");
  return bytes;
}

void Part::begin() {
  std::ranges::fill(board_.times, Clock::duration{});  // So that no page fault is timed.
  if (--board_.unready == 0) board_.began_at = Clock::now() + 2ms;
  while (board_.began_at.load() == Clock::time_point{}) std::this_thread::sleep_for(500us);
  began_ = board_.began_at;
  std::this_thread::sleep_until(began_);
}

Clock::time_point Part::due(std::uint64_t number) const {
  const std::chrono::duration<double> after{static_cast<double>(number) / work_.rate};
  return began_ + 1ms + std::chrono::duration_cast<Clock::duration>(after);
}

void Part::note_time_since(Clock::time_point start) const {
  if (count_ <= board_.times.size()) board_.times[count_ - 1] = Clock::now() - start;
}

std::string_view Source::next() {
  stamp(body_.data());
  if (work_.rate != 0) {
    // Sleeping is not exact, so the last stretch is spent yielding.
    constexpr auto kSleepError = 150us;
    const Clock::time_point at = due(count_);
    if (at - Clock::now() > 2 * kSleepError) std::this_thread::sleep_until(at - kSleepError);
    while (Clock::now() < at) sched_yield();
  }
  if (work_.round_trips) asked_at_ = Clock::now();
  return body_;
}

void Source::take_echo(std::string_view payload) {
  note_time_since(asked_at_);
  errors_ += is_current(payload) ? 0 : 1;
}

int run(int argc, char** argv, const std::function<Peer(const Work&)>& prepare) try {
  const Work work = parse_work(argc, argv);
  return run_peer(work, prepare(work)) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

}  // namespace peers
