#include "supervisor/log.hpp"

#include <concurrentqueue/blockingconcurrentqueue.h>
#include <fmt/core.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <thread>

#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {
namespace {

using config::LogLevel;

struct StepWords {
  std::string_view stage;
  std::string_view status;
};

/// In the order of core::Step.
constexpr std::array<StepWords, 13> kStepWords{{{"RECEIVED", "pending"},
                                                {"ROUTED", "pending"},
                                                {"DELIVERED", "delivering"},
                                                {"ACKED", "acked"},
                                                {"RETRY", "retrying"},
                                                {"TIMEOUT", "delivering"},
                                                {"SUPERSEDED", "retrying"},
                                                {"DEAD", "dead"},
                                                {"DROPPED", "dropped"},
                                                {"UNROUTED", "unrouted"},
                                                {"UNMATCHED", "pending"},
                                                {"LOST", "lost"},
                                                {"REFUSED", "refused"}}};

/// Quoted unless it is one plain word, so that no name can pass for another field.
std::string log_field(std::string_view text) {
  if (text.empty()) return "-";
  std::string quoted = in_quotes(text);
  const bool plain =
      quoted.size() == text.size() + 2 && text.find_first_of(" =") == std::string_view::npos && text != "-";
  return plain ? std::string{text} : quoted;
}

}  // namespace

class Log::Writer {
 public:
  Writer() : thread_{[this] { run(); }} {}
  ~Writer() {
    stopping_ = true;
    queue_.enqueue({});
    thread_.join();
  }

  void write(std::string_view level, std::string_view text) {
    constexpr std::size_t kMaxQueued = 100'000;
    if (queued_.fetch_add(1) >= kMaxQueued) {
      --queued_;
      ++dropped_;
      return;
    }
    const std::scoped_lock lock{producer_mutex_};
    queue_.enqueue(producer_, {std::chrono::system_clock::now(), fmt::format("[{}] {}", level, text)});
  }

 private:
  struct Line {
    std::chrono::system_clock::time_point time;
    std::string text;
  };

  void run() {
    spdlog::logger out{"tuowei2d", std::make_shared<spdlog::sinks::stderr_sink_st>()};
    out.set_pattern("[%Y-%m-%d %H:%M:%S.%e] %v");
    for (Line line; !stopping_ || queued_ > 0;) {
      queue_.wait_dequeue(line);
      if (line.text.empty()) continue;
      out.log(line.time, {}, spdlog::level::info, line.text);
      --queued_;
      if (const std::uint64_t dropped = dropped_.exchange(0)) {
        out.info("[WARN] [LOG] omitted {} that came too fast to be written", counted(dropped, "line"));
      }
    }
  }

  moodycamel::BlockingConcurrentQueue<Line> queue_;
  std::mutex producer_mutex_;  // One token for all threads: the queue keeps order only within a producer.
  moodycamel::ProducerToken producer_{queue_};
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

Log::Log(LogLevel level, bool log_messages)
    : level_{level}, log_messages_{log_messages}, writer_{std::make_unique<Writer>()} {
  change({});
}

Log::~Log() { keep_time(kNever - std::chrono::seconds{1}); }

void Log::inform(const std::string& line) {
  if (level_ <= LogLevel::kInfo) writer_->write("INFO", "[SUPERVISOR] " + printable(line));
}

void Log::warn(const std::string& line) {
  if (level_ <= LogLevel::kWarn) writer_->write("WARN", "[SUPERVISOR] " + printable(line));
}

void Log::report_error(const std::string& line) {
  if (level_ <= LogLevel::kError) writer_->write("ERROR", "[SUPERVISOR] " + printable(line));
}

control::LogState Log::change(const control::SetLog& request) {
  const std::string_view level = config::format_log_level(request.level.value_or(level_));
  if (level.empty()) throw Error{TUOWEI2_INVALID, "there is no such log level"};
  level_ = request.level.value_or(level_);
  log_messages_ = request.messages.value_or(log_messages_);
  follows_every_message = log_messages_ || level_ == LogLevel::kDebug;
  // At any level, so that a log that falls silent says why.
  if (request.level || request.messages) {
    writer_->write("INFO",
                   fmt::format("[LOG] an operator set log-level {}, log-messages {}", level, log_messages_));
  }
  return {level_, log_messages_};
}

bool Log::is_allowed(std::size_t kind) {
  constexpr std::uint32_t kLinesPerSecond = 20;
  if (level_ > LogLevel::kWarn) return false;
  if (follows_every_message || quotas_[kind].admit(kLinesPerSecond)) return true;
  has_omitted_ = true;
  return false;
}

void Log::note(const core::Note& note) {
  const auto step = static_cast<std::size_t>(note.step);
  const bool is_routine = note.step <= core::Step::kAcked;
  if (!is_routine && !is_allowed(step)) return;
  const layout::MessageHeader* message =
      note.id != 0 && store_ != nullptr ? store_->fetch(note.id).message : nullptr;
  writer_->write(is_routine ? "INFO" : "WARN",
                 fmt::format("[{}] traceId={} event={} messageId={} instanceName={} target={} status={}{}",
                             kStepWords[step].stage,
                             log_field(message != nullptr ? MessageView{*message}.trace_id() : ""),
                             log_field(message != nullptr ? MessageView{*message}.event() : ""), note.id,
                             log_field(note.instance), log_field(note.group), kStepWords[step].status,
                             note.detail.empty() ? "" : " reason=" + in_quotes(note.detail)));
}

void Log::keep_time(Instant now) {
  if (now < second_ends_) return;
  second_ends_ = now + std::chrono::seconds{1};
  has_omitted_ = false;
  for (std::size_t step = 0; step < quotas_.size(); ++step) {
    quotas_[step].begin_period();
    const std::uint64_t omitted = quotas_[step].take_omitted();
    if (omitted == 0) continue;
    const std::string_view stage = step == kWarnings ? "SUPERVISOR" : kStepWords[step].stage;
    writer_->write("WARN", fmt::format("[{}] omitted {} like these", stage, counted(omitted, "more line")));
  }
}

}  // namespace tuowei2::supervisor
