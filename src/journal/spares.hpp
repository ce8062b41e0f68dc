// Keeps empty segments ready ahead of the stream, and disposes of old ones.
#pragma once

#include <deque>

#include "journal/format.hpp"
#include "journal/options.hpp"

namespace tuowei2::journal {

/// Blocks. The file gets its name only once it is whole.
void make_segment(Folder& folder, FileId file, std::uint64_t bytes);

struct Spare {
  FileId id = 0;
  std::shared_ptr<File> file;
  std::uint64_t bytes = 0;
};

/// Blocks.
Spare open_spare(Folder& folder, FileId id);

class Spares {
 public:
  /// So many are for changes alone. On a full disk they take turns: while one fills, a checkpoint frees the
  /// other, so that no drain is too slow or too long for them.
  static constexpr std::size_t kReserve = 2;

  /// Where freed blocks are discarded, removing what a reader has drained can halve its speed. So that may
  /// wait a little for the reading to end.
  enum class Removal : std::uint8_t { kAtOnce, kMayWait };

  Spares(Disk& disk, const Options& options, FileId current, std::span<const FileId> existing);

  std::size_t count() const { return ready_.size(); }
  bool has_reserve() const { return count() >= kReserve; }
  std::uint64_t bytes() const;
  const Spare& front() const { return ready_.front(); }
  /// Whether front() holds `bytes`. If not, it will be made to.
  bool offer(std::uint64_t bytes);
  Spare take();
  /// No checkpoint lists `file` any more.
  void retire(FileId file, std::uint64_t bytes, Removal removal);

  /// `read_at` is when the disk was last asked for a backlog.
  bool pump(Instant now, Instant read_at);
  /// The same, for a caller about to block: retries a failure at once.
  void hurry();
  /// Disposes of all that is retired, blocking.
  void drain();
  Instant next_deadline() const;

  bool is_busy() const { return busy_; }
  bool has_retired() const { return !retired_.empty(); }
  /// Why the last spare could not be made. Empty once there are enough.
  const std::string& failure() const { return failure_; }

 private:
  struct Job;
  struct Retired {
    FileId file;
    std::uint64_t bytes;
    Removal removal;
  };

  bool must_grow() const { return !ready_.empty() && ready_.front().bytes < wanted_bytes_; }
  bool is_short() const;
  bool may_put_off_removal() const;
  void start();
  void finish(Job& job);
  void measure(Instant now);
  void watch(const Space& space);

  Disk& disk_;
  const Options& options_;
  std::deque<Spare> ready_;
  std::deque<Retired> retired_;  // Those that may wait come last.
  Instant retired_since_ = kNever;
  Instant remove_at_{};
  FileId next_;
  std::uint64_t wanted_bytes_ = 0;
  bool busy_ = false;
  Instant retry_at_ = kNever;
  std::string failure_;
  Instant measure_at_{};
  bool is_disk_filling_ = false;
};

}  // namespace tuowei2::journal
