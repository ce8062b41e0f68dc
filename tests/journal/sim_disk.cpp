#include "sim_disk.hpp"

#include <optional>

#include "sim_medium.hpp"

namespace tuowei2::journal {

struct SimDisk::State {
  /// A request or a job takes effect at one step, and is reported at a later one or the same.
  struct Pending {
    std::optional<Request> request;
    std::function<void()> job;
    std::function<void()> report;
    std::uint64_t began_at = 0;
    bool has_run = false;
  };

  explicit State(std::uint64_t seed) : medium{seed}, word_seed{seed} {}

  std::int64_t carry_out(const Request& request, std::uint64_t began_at) {
    Inode& inode = static_cast<SimFile&>(*request.file).inode();
    if (request.kind == Request::Kind::kSync) return -medium.sync(inode, began_at);
    std::span<std::byte> bytes = request.bytes;
    if (medium.chance(medium.faults.short_transfer)) {
      bytes = bytes.first(block_ceiling(1 + medium.random() % bytes.size()));
    }
    if (request.kind == Request::Kind::kRead)
      return static_cast<std::int64_t>(medium.read(inode, request.offset, bytes));
    const int cause = medium.write(inode, request.offset, bytes);
    return cause != 0 ? -cause : std::ssize(bytes);
  }

  /// Moves one on at random. True if it was reported.
  bool advance_one() {
    std::swap(pending[medium.random() % pending.size()], pending.back());
    Pending one = std::move(pending.back());
    pending.pop_back();
    if (!one.has_run) {
      if (one.request) {
        medium.step();
        one.report = [result = carry_out(*one.request, one.began_at), done = one.request->done] {
          done(result);
        };
      } else {
        one.job();
      }
      one.has_run = true;
      if (medium.chance(medium.faults.delay / 2)) {
        pending.push_back(std::move(one));
        return false;
      }
    }
    one.report();
    return true;
  }

  Medium medium;
  std::uint64_t word_seed;  // Apart from the faults' sequence, so that a journal's identity is stable.
  SimFolder folder{medium};
  std::vector<Pending> pending;
};

SimDisk::SimDisk(std::uint64_t seed) : state_{std::make_unique<State>(seed)} {}
SimDisk::~SimDisk() = default;

DiskFaults& SimDisk::faults() { return state_->medium.faults; }
void SimDisk::set_capacity(std::uint64_t bytes) { state_->medium.capacity = bytes; }
std::uint64_t SimDisk::used_bytes() const { return state_->medium.used_bytes(); }
bool SimDisk::has_pending() const { return !state_->pending.empty(); }
void SimDisk::crash_after(std::uint64_t steps) { state_->medium.steps_to_crash = steps; }
const SimDisk::Counts& SimDisk::counts() const { return state_->medium.counts; }
Folder& SimDisk::folder() { return state_->folder; }
std::uint64_t SimDisk::random_word() { return std::mt19937_64{state_->word_seed++}(); }

void SimDisk::crash_process() {
  abandon();
  crash_after(0);
}

void SimDisk::cut_power() {
  crash_process();
  state_->medium.cut_power();
}

std::span<std::byte> SimDisk::contents(const std::string& name) {
  const Inode& inode = *state_->medium.names.at(name);
  return inode.memory.bytes().first(inode.size);
}

void SimDisk::truncate(const std::string& name, std::uint64_t bytes) {
  state_->medium.names.at(name)->resize(bytes);
}

void SimDisk::start(Request request) {
  state_->pending.push_back({.request = std::move(request), .began_at = state_->medium.clock});
}

void SimDisk::run_beside(std::function<void()> job, std::function<void()> done) {
  state_->pending.push_back({.job = std::move(job), .report = std::move(done)});
}

bool SimDisk::poll() {
  bool finished = false;
  for (std::size_t left = state_->pending.size(); left != 0; --left) {
    if (!state_->medium.chance(faults().delay)) finished |= state_->advance_one();
  }
  return finished;
}

void SimDisk::wait() {
  do {
    invariant(has_pending(), "the journal waits only for work that is under way");
  } while (!state_->advance_one());
}

void SimDisk::abandon() noexcept {
  for (const State::Pending& one : std::exchange(state_->pending, {})) {
    const bool is_write = one.request && !one.has_run && one.request->kind == Request::Kind::kWrite;
    if (is_write && state_->medium.chance(0.5)) state_->carry_out(*one.request, one.began_at);
  }
}

}  // namespace tuowei2::journal
