// Opening, closing and pumping. batching.cpp has the open batch.
#include "journal/journal.hpp"

#include "journal/flusher.hpp"
#include "journal/maintainer.hpp"
#include "model/check.hpp"

namespace tuowei2::journal {
namespace {

/// Beyond its payload a message has names, headers and four bytes for each target group.
constexpr std::uint64_t kMessageOverheadBytes = kMaxChangeBytes;
constexpr std::uint32_t kMaxBlockingAttempts = 8;

std::uint64_t largest_batch_bytes(const Options& options) {
  return sizeof(BatchHeader) + options.max_payload_bytes + kMessageOverheadBytes + Journal::kMarkBytes;
}

}  // namespace

struct Journal::Start {
  Start(Disk& disk, const Sizes& sizes)
      : files{disk.folder(), 2 * sizes.turn}, checkpoint{load_or_create(disk, files, sizes)} {}

  CheckpointFiles files;
  Checkpoint checkpoint;
};

Journal::Journal(Disk& disk, Options options, const Replay& replay)
    : Journal{disk, options, replay, Start{disk, Sizes{options.segment_bytes}}} {
  // Work on the disk starts only here, where a failure runs the destructor.
  do {
    spares_->hurry();
    if (!spares_->is_busy()) break;
    while (spares_->is_busy()) disk_.wait();
  } while (spares_->failure().empty());

  if (needs_opening_batch_) {
    open_batch_blocking(sizeof(BatchHeader));
    store_batch(0);
  }
  tail_.vouch(disk_.folder().boot_id());
  sync_blocking();
}

Journal::Journal(Disk& disk, Options& options, const Replay& replay, Start start)
    : disk_{disk},
      options_{std::move(options)},
      sizes_{options_.segment_bytes},
      identity_{start.checkpoint.identity},
      tail_{disk.folder(), sizes_, largest_batch_bytes(options_)} {
  Recovered recovered = recover(disk.folder(), std::move(start.checkpoint), tail_, options_, replay);
  next_id_ = recovered.next_id;
  needs_opening_batch_ = recovered.needs_opening_batch;
  catalog_ = std::move(recovered.catalog);
  cache_ = std::make_unique<Cache>(disk, catalog_, tail_, identity_, sizes_);
  flusher_ = std::make_unique<Flusher>(disk, tail_, options_);
  for (const Segment& segment : catalog_.segments) {
    const bool is_unsynced = !is_packed(segment.file) && segment.end > tail_.durable();
    if (!is_unsynced && &segment != &catalog_.segments.back()) continue;
    flusher_->add_segment(disk.folder().open(name_of(segment.file), Open::kWrite), segment.start);
  }
  spares_ = std::make_unique<Spares>(disk, options_, catalog_.segments.back().file, recovered.spares);
  maintainer_ = std::make_unique<Maintainer>(disk, options_, std::move(start.files), recovered, catalog_,
                                             *spares_, *cache_, tail_);
}

Journal::~Journal() { disk_.abandon(); }

bool Journal::pump(Now now) {
  commit();
  pumped_at_ = now.steady;
  bool progressed = cache_->pump(now.steady);
  progressed |= disk_.poll();
  progressed |= flusher_->pump(now.steady, next_id_ - 1);
  progressed |= spares_->pump(now.steady, cache_->read_at());
  progressed |= maintainer_->pump(now.steady, tail_.durable());
  tail_.touch_ahead(disk_, now.steady);
  if (spares_->failure().empty()) lacks_spare_ = false;
  return std::exchange(ask_again_, false) || progressed;
}

Instant Journal::next_deadline() const {
  if (ask_again_ || holds_records() || maintainer_->can_start(tail_.durable())) return Instant{};
  // A checkpoint that was already due at the last pump is being put off, and needs no wake-up.
  const Instant due = maintainer_->due();
  return std::min({flusher_->next_deadline(), spares_->next_deadline(), cache_->next_deadline(),
                   due > pumped_at_ ? due : kNever});
}

void Journal::request_sync() { flusher_->request_sync(); }

MessageId Journal::durable_id() const { return flusher_->durable_id(); }

void Journal::wait_for_disk() {
  ask_again_ = true;  // What finishes here is news to the caller of pump().
  const bool gives_up = flusher_->failed_attempts() >= blocked_since_attempt_ + kMaxBlockingAttempts;
  if (gives_up) throw Error{TUOWEI2_SYSTEM, flusher_->failure()};
  flusher_->hurry(next_id_ - 1);
  disk_.wait();
}

void Journal::sync_blocking() {
  commit();
  blocked_since_attempt_ = flusher_->failed_attempts();
  while (tail_.durable() != tail_.committed()) wait_for_disk();
}

void Journal::close() {
  if (std::exchange(closed_, true)) return;
  sync_blocking();
  spares_->drain();
  // A batch of its own, so that it vouches for the sync of all the others.
  if (!can_open(sizeof(BatchHeader), Use::kChanges)) return;
  open_batch(sizeof(BatchHeader));
  store_batch(kCleanEnd);
  sync_blocking();
}

MessageId Journal::first_id_near(WallTime time) const {
  const auto found =
      std::ranges::find_if(catalog_.extents, [&](const Extent& one) { return one.messages.latest >= time; });
  if (found != catalog_.extents.end()) return found->messages.first_id;
  return cursor_ != nullptr ? batch_first_id_ : next_id_;
}

std::string_view Journal::trouble() const {
  if (!flusher_->failure().empty()) return flusher_->failure();
  if (lacks_spare_ || !spares_->has_reserve()) return spares_->failure();
  return {};
}

JournalSnapshot Journal::snapshot() const {
  const Space space = disk_.folder().space();
  const bool has_messages = !catalog_.extents.empty();
  const MessageId last_id = has_messages ? catalog_.extents.back().messages.last_id : 0;
  JournalSnapshot snapshot{.first_id = has_messages ? first_id() : 0,
                           .last_id = last_id,
                           .durable_id = std::min(durable_id(), last_id),
                           .segments = catalog_.segments.size(),
                           .bytes = tail_.file_bytes().size() + spares_->bytes() + maintainer_->file_bytes(),
                           .disk_total_bytes = space.total_bytes,
                           .disk_free_bytes = space.free_bytes,
                           .writer = std::string{disk_.writer_name()},
                           .trouble = std::string{trouble()},
                           .sync_time = flusher_->sync_time()};
  for (const Segment& segment : catalog_.segments) snapshot.bytes += segment.file_bytes;
  return snapshot;
}

bool Journal::wants_checkpoint(Now now) const { return now.steady >= maintainer_->due(); }

void Journal::checkpoint(std::function<SavedState()> state) {
  commit();
  request_sync();
  maintainer_->begin({.identity = identity_, .next_id = next_id_, .catalog = catalog_}, std::move(state));
}

bool Journal::is_maintaining() const { return maintainer_->is_busy(); }

bool Journal::is_retention_in_doubt() const { return maintainer_->is_in_doubt(); }

}  // namespace tuowei2::journal
