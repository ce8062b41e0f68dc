// Runs a peer's sender and receivers as separate processes, under the rules of tuowei2-bench: the sender
// writes every byte, receivers check the count, the order and both ends of each payload, and a paced message
// is timed from when it was due.
#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

#include "work.hpp"

namespace peers {

using Clock = std::chrono::steady_clock;

/// Throws "cannot <action>: <what errno says>" unless `worked`.
void check_call(bool worked, const char* action);

/// Zeroed memory that processes forked later share. It lasts until exit.
void* shared_bytes(std::size_t size_bytes);

struct Board;

/// One process of a run.
class Part {
 public:
  Part(Work work, Board& board) : work_{std::move(work)}, board_{board} {}

  const Work& work() const { return work_; }
  /// Call once connected. Returns when every process has, which starts the clock.
  void begin();
  /// How many it has made or taken.
  std::uint64_t count() const { return count_; }
  std::uint64_t errors() const { return errors_; }
  bool has_more() const { return count_ < work_.count; }

 protected:
  bool is_current(std::string_view payload) const {
    if (payload.size() != work_.payload_bytes) return false;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::memcpy(&first, payload.data(), sizeof first);
    std::memcpy(&last, payload.data() + payload.size() - sizeof last, sizeof last);
    return first == count_ && last == ~count_;
  }
  Clock::time_point due(std::uint64_t number) const;
  void note_time_since(Clock::time_point start) const;

  const Work work_;
  Board& board_;
  Clock::time_point began_;
  std::uint64_t count_ = 0;
  std::uint64_t errors_ = 0;
};

class Source : public Part {
 public:
  using Part::Part;

  /// Whether next() would return at once.
  bool has_due() const { return has_more() && (work_.rate == 0 || due(count_ + 1) <= Clock::now()); }

  /// Waits until the next message is due, and returns it. It lasts until the next call.
  std::string_view next();

  /// Writes the next message in place, unpaced.
  void write_next(char* payload) {
    std::memcpy(payload, body_.data(), body_.size());
    stamp(payload);
  }

  /// Ends a round trip.
  void take_echo(std::string_view payload);

 private:
  void stamp(char* payload) {
    const std::uint64_t first = ++count_;
    const std::uint64_t last = ~first;
    std::memcpy(payload, &first, sizeof first);
    std::memcpy(payload + work_.payload_bytes - sizeof last, &last, sizeof last);
  }

  std::string body_ = std::string(work_.payload_bytes, '.');
  Clock::time_point asked_at_;
};

class Sink : public Part {
 public:
  using Part::Part;

  void take(std::string_view payload) {
    ++count_;
    errors_ += is_current(payload) ? 0 : 1;
    if (work_.rate != 0) note_time_since(due(count_));
  }
};

/// Each runs in a process of its own, and calls begin(). The run lasts until the last has returned.
struct Peer {
  std::function<void(Source&)> send;
  std::function<void(Sink&, std::uint32_t group)> receive;
  std::function<void(Part&)> relay{};  // What stands between them, if that is not a server.
  std::function<void()> set_up{};      // Ends before the others start, and does not call begin().
};

/// A peer's main(). `prepare` runs before the forks, so it must leave no thread behind.
int run(int argc, char** argv, const std::function<Peer(const Work&)>& prepare);

}  // namespace peers
