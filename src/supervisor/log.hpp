#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "control/admin.hpp"
#include "core/ports.hpp"
#include "model/line_quota.hpp"

namespace tuowei2::supervisor {

/// The supervisor's log. A thread of its own writes the lines, so a slow terminal or pipe never holds up a
/// turn.
class Log final : public core::Observer {
 public:
  Log(config::LogLevel level, bool log_messages);
  /// Writes what is queued.
  ~Log() override;

  /// Where a message's trace id and event are looked up.
  void read_messages_from(core::Store* store) { store_ = store; }

  void note(const core::Note& note) override;
  // Any thread may call these three.
  void inform(const std::string& line) override;
  void warn(const std::string& line) override;
  void report_error(const std::string& line) override;

  /// Ask before a warning that clients can cause at will. False while those are being omitted.
  bool has_room_for_warning() { return is_allowed(kWarnings); }

  /// Throws Error to refuse.
  control::LogState change(const control::SetLog& request);

  /// Starts a new second of the rate limit if one has passed, and says how many lines the last one omitted.
  void keep_time(Instant now);
  Instant next_deadline() const { return has_omitted_ ? second_ends_ : kNever; }

 private:
  class Writer;

  /// The kinds of line that have a quota are the steps, and then this.
  static constexpr std::size_t kWarnings = static_cast<std::size_t>(core::Step::kRefused) + 1;
  bool is_allowed(std::size_t kind);

  std::atomic<config::LogLevel> level_;
  bool log_messages_;
  core::Store* store_ = nullptr;
  std::array<LineQuota, kWarnings + 1> quotas_{};
  Instant second_ends_{};
  bool has_omitted_ = false;
  std::unique_ptr<Writer> writer_;
};

}  // namespace tuowei2::supervisor
