#include "journal/flusher.hpp"

#include <cerrno>
#include <utility>

namespace tuowei2::journal {
namespace {

constexpr std::size_t kMaxWritesInFlight = 16;
constexpr Duration kLeastSyncSpacing = std::chrono::milliseconds{1};
constexpr Duration kFirstRewriteDelay = std::chrono::milliseconds{10};
constexpr std::uint32_t kMaxRewriteDoublings = 7;

}  // namespace

Flusher::Flusher(Disk& disk, Tail& tail, const Options& options)
    : disk_{disk},
      tail_{tail},
      options_{options},
      sizes_{options.segment_bytes},
      submitted_{block_ceiling(tail.durable())},
      timed_{tail.durable()},
      durable_id_{tail.durable() == tail.committed() ? tail.first_id() - 1 : 0} {}

void Flusher::add_segment(std::shared_ptr<File> file, Position start) {
  targets_.push_back({std::move(file), start});
}

bool Flusher::pump(Instant now, MessageId last_id) {
  if (!mark_ && sync_began_ != kNever) sync_time_.add(now - std::exchange(sync_began_, kNever));
  const bool is_streaming = timed_ < tail_.committed();
  if (is_streaming) {
    timed_ = tail_.committed();
    // A quarter of the interval is left for the sync itself.
    sync_due_ = std::min(sync_due_, now + options_.fsync_interval / 4 * 3);
  }
  if (now >= sync_due_) {
    sync_requested_ = true;
    sync_due_ = kNever;
  }
  if (must_rewrite_) {
    if (is_busy()) return false;
    if (retry_at_ == kNever) {
      retry_at_ = now + kFirstRewriteDelay * (1U << std::min(failed_attempts_ - 1, kMaxRewriteDoublings));
    }
    if (now < retry_at_) return false;
  }
  // A sync costs this thread several system calls. While records stream in, more of them share each one; a
  // pause in the stream is synced at once.
  const bool had_mark = mark_.has_value();
  const bool started =
      advance(last_id, !is_streaming || now - marked_at_ >= kLeastSyncSpacing || needs_room());
  if (mark_ && !had_mark) marked_at_ = sync_began_ = now;
  return started;
}

void Flusher::hurry(MessageId last_id) {
  sync_requested_ = true;
  if (!must_rewrite_ || !is_busy()) advance(last_id, true);
}

Instant Flusher::next_deadline() const {
  if (must_rewrite_) return is_busy() ? kNever : (retry_at_ == kNever ? Instant{} : retry_at_);
  const bool has_work = timed_ < tail_.committed() || is_sync_urgent() || can_write() || can_sync();
  return has_work ? Instant{} : sync_due_;
}

bool Flusher::is_sync_urgent() const {
  if (mark_ || tail_.durable() == tail_.committed()) return false;
  return sync_requested_ || options_.fsync_always || needs_room();
}

bool Flusher::can_write() const {
  return writes_.size() < kMaxWritesInFlight &&
         (block_floor(tail_.head()) - submitted_ >= sizes_.write || (mark_ && submitted_ < mark_->end));
}

bool Flusher::can_sync() const {
  return mark_ && syncs_ == 0 && (writes_.empty() ? submitted_ : *writes_.begin()) >= mark_->end;
}

bool Flusher::advance(MessageId last_id, bool may_sync) {
  if (must_rewrite_) {
    must_rewrite_ = false;
    retry_at_ = kNever;
    submitted_ = block_ceiling(tail_.durable());
    mark_.reset();
    sync_requested_ = true;
  }
  if (may_sync && is_sync_urgent()) {
    tail_.seal();
    mark_ = {tail_.committed(), last_id};
    timed_ = tail_.committed();
    sync_due_ = kNever;
  }
  if ((mark_ ? mark_->end : tail_.durable()) == tail_.committed()) sync_requested_ = false;

  const bool starts = can_write() || can_sync();
  if (can_sync()) start_syncs();
  while (can_write()) start_next_write();
  return starts;
}

void Flusher::start_next_write() {
  Position end = std::min(block_floor(tail_.head()), submitted_ + 2 * sizes_.write);
  auto target = targets_.rbegin();
  for (; target->start > submitted_; ++target) end = std::min(end, target->start);
  const std::span<std::byte> bytes = tail_.run(submitted_, end);
  start_write(*target, submitted_, bytes);
  submitted_ += bytes.size();
}

void Flusher::start_write(const Target& target, Position position, std::span<std::byte> bytes) {
  writes_.insert(position);
  auto done = [this, target, position, bytes](std::int64_t result) {
    writes_.erase(position);
    const std::size_t written = block_floor(std::max<std::int64_t>(result, 0));
    if (written == 0) return fail("write", *target.file, result < 0 ? static_cast<int>(-result) : EIO);
    if (written < bytes.size()) start_write(target, position + written, bytes.subspan(written));
  };
  disk_.start({Request::Kind::kWrite, target.file, position - target.start, bytes, std::move(done)});
}

void Flusher::start_syncs() {
  for (const Target& target : targets_) {
    if (target.start >= mark_->end) break;
    ++syncs_;
    auto done = [this, file = target.file](std::int64_t result) {
      if (result < 0) fail("sync", *file, static_cast<int>(-result));
      if (--syncs_ == 0 && !must_rewrite_) finish_sync();
    };
    disk_.start({.kind = Request::Kind::kSync, .file = target.file, .done = std::move(done)});
  }
}

void Flusher::finish_sync() {
  tail_.set_durable(mark_->end);
  durable_id_ = mark_->last_id;
  while (targets_.size() > 1 && targets_[1].start <= block_ceiling(mark_->end)) targets_.pop_front();
  mark_.reset();
  if (failure_.empty()) return;
  failure_.clear();
  failed_attempts_ = 0;
  options_.log(Severity::kInfo, "the journal has rewritten and synced all that was in doubt");
}

void Flusher::fail(std::string_view action, const File& file, int cause) {
  if (std::exchange(must_rewrite_, true)) return;
  failure_ = DiskError{action, file.path(), cause}.what();
  if (++failed_attempts_ == 1) {
    options_.log(Severity::kError,
                 failure_ + ". Sends fail until all that is unsynced has been written again");
  }
}

}  // namespace tuowei2::journal
