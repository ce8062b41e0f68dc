#pragma once

#include <atomic>
#include <deque>
#include <future>

#include "control/protocol.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::core {
class Core;
}

namespace tuowei2::supervisor::trace {

/// Answers traces one at a time. The journal tells each message's past, and is read on a thread that lasts
/// for one reading; the core tells its present. All calls are for the supervisor's loop.
class Tracer {
 public:
  struct Finished {
    std::uint64_t asker;
    control::Reply reply;
  };

  Tracer(std::string folder, core::Core& core) : folder_{std::move(folder)}, core_{core} {}
  ~Tracer() { cancelled_ = true; }

  /// Throws Error to refuse.
  void ask(std::uint64_t asker, const TraceQuery& query);
  /// Signalled when advance() has something to do.
  int descriptor() const { return read_.get(); }
  std::optional<Finished> advance();

 private:
  struct Question {
    std::uint64_t asker;
    TraceQuery query;
  };

  void start_reading(MessageId last_id);
  /// False if the journal must be read once more.
  bool take(Trace read);
  void add_present();
  void add_endings(Trace later);

  std::string folder_;
  core::Core& core_;
  std::deque<Question> questions_;  // The first is being answered.
  std::optional<Trace> answer_;     // After its first reading.
  os::Descriptor read_ = os::make_event();
  std::atomic<bool> cancelled_ = false;
  std::future<Trace> reading_;  // Last, because destroying it waits for the thread.
};

}  // namespace tuowei2::supervisor::trace
