// Writes the tail to the segments and syncs them.
#pragma once

#include <deque>
#include <set>

#include "journal/tail.hpp"
#include "model/histogram.hpp"

namespace tuowei2::journal {

/// After a failed write or sync the disk may have dropped anything unsynced, and a second sync would still
/// succeed. So all of it is written again from the tail first.
class Flusher {
 public:
  Flusher(Disk& disk, Tail& tail, const Options& options);

  /// The stream goes on in `file` from `start`.
  void add_segment(std::shared_ptr<File> file, Position start);
  /// All that is committed by the next pump() is synced without waiting for the interval.
  void request_sync() { sync_requested_ = true; }

  /// No batch may be open. `last_id` is the last that is committed.
  bool pump(Instant now, MessageId last_id);
  /// The same, for a caller about to block: syncs at once, and retries a failure at once.
  void hurry(MessageId last_id);
  Instant next_deadline() const;

  bool is_busy() const { return !writes_.empty() || syncs_ != 0; }
  MessageId durable_id() const { return durable_id_; }
  /// Empty unless a write or sync has failed since the last good sync.
  const std::string& failure() const { return failure_; }
  std::uint32_t failed_attempts() const { return failed_attempts_; }
  /// Of the syncs that pump() began, with the writes that they waited for.
  const Histogram& sync_time() const { return sync_time_; }

 private:
  struct Target {
    std::shared_ptr<File> file;
    Position start;
  };
  struct Mark {
    Position end;
    MessageId last_id;
  };

  bool needs_room() const { return tail_.committed() - tail_.durable() >= sizes_.sync; }
  bool is_sync_urgent() const;
  bool can_write() const;
  bool can_sync() const;
  bool advance(MessageId last_id, bool may_sync);
  void start_next_write();
  void start_write(const Target& target, Position position, std::span<std::byte> bytes);
  void start_syncs();
  void finish_sync();
  void fail(std::string_view action, const File& file, int cause);

  Disk& disk_;
  Tail& tail_;
  const Options& options_;
  Sizes sizes_;
  std::deque<Target> targets_;  // Those that hold anything unsynced, and the current one.

  Position submitted_;
  std::set<Position> writes_;  // Where each one in flight starts.
  std::optional<Mark> mark_;   // What the sync under way, or waiting for its writes, will make durable.
  std::uint32_t syncs_ = 0;
  bool sync_requested_ = false;
  Position timed_;  // All before this has a sync or a deadline for one.
  Instant marked_at_{};
  Instant sync_due_ = kNever;
  MessageId durable_id_ = 0;
  Instant sync_began_ = kNever;
  Histogram sync_time_;

  bool must_rewrite_ = false;
  Instant retry_at_ = kNever;
  std::uint32_t failed_attempts_ = 0;
  std::string failure_;
};

}  // namespace tuowei2::journal
