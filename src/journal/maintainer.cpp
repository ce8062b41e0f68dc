#include "journal/maintainer.hpp"

#include "journal/journal.hpp"
#include "model/check.hpp"

namespace tuowei2::journal {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMaxReplayBytes = 96 * kMiB;
constexpr std::uint64_t kLeastStreamPerCheckpoint = 4;  // In multiples of its size.
constexpr std::uint64_t kMostStreamPerCheckpoint = 512;
// How many segments may be written during one round. One that follows packing is likely to pack too, and
// must be able to undo more waste than they bring.
constexpr std::uint64_t kSegmentsPerRound = 10;
constexpr std::uint64_t kSegmentsPerPacking = 5;
constexpr Duration kQuietInterval = 2s;  // And as much again for each 2 MiB of checkpoint.
constexpr Duration kShortOfRoomInterval = 250ms;

}  // namespace

struct Maintainer::Round {
  Checkpoint checkpoint;
  Retention retention;
  FileId packed_file = 0;
  std::function<SavedState()> state;

  std::uint64_t checkpoint_bytes = 0;
  Plan plan;
  Catalog packed;
  std::string packing_failure;
  std::string failure;

  std::vector<FileId> removed() const {
    std::vector<FileId> files = plan.drop;
    files.insert(files.end(), plan.pack.begin(), plan.pack.end());
    std::ranges::sort(files);
    return files;
  }

  void apply_to(Catalog& catalog) const {
    // The extents go first, so that the packed ones find their place by id.
    const std::vector<FileId> files = removed();
    std::erase_if(catalog.extents,
                  [&](const Extent& one) { return std::ranges::binary_search(files, one.file); });
    if (!plan.pack.empty()) catalog.insert(plan.pack[0], packed);
    catalog.remove(files);
  }

  void run(Folder& folder, CheckpointFiles& files, const Sizes& sizes) {
    SavedState saved = std::exchange(state, {})();
    checkpoint.records = std::move(saved.records);
    retention.live = {std::move(saved.live), std::move(saved.live_runs)};
    retention.live_bytes = saved.live_bytes;
    checkpoint_bytes = checkpoint.records.size() + std::span{checkpoint.catalog.extents}.size_bytes();
    plan = plan_retention(checkpoint.catalog, retention, sizes);
    try {
      try_packing(folder, sizes);
      retention = {};  // Writing takes a copy of the records, and both may be large.
      apply_to(checkpoint.catalog);
      files.write(checkpoint);
    } catch (const DiskError& error) {
      failure = error.what();
    }
    // Large frees belong here and not on the journal's thread.
    checkpoint = {};
    retention = {};
  }

  // The checkpoint goes ahead without it, because that is what frees a full disk.
  void try_packing(Folder& folder, const Sizes& sizes) {
    if (plan.pack.empty()) return;
    try {
      packed = pack(folder, checkpoint.identity, checkpoint.catalog, plan.pack, retention.live, packed_file,
                    sizes);
    } catch (const DiskError& error) {
      packing_failure = error.what();
      plan.pack.clear();
      folder.remove(name_of(packed_file));
    }
  }
};

Maintainer::Maintainer(Disk& disk, const Options& options, CheckpointFiles files, const Recovered& recovered,
                       Catalog& catalog, Spares& spares, Cache& cache, Tail& tail)
    : disk_{disk},
      options_{options},
      sizes_{options.segment_bytes},
      files_{std::move(files)},
      catalog_{catalog},
      spares_{spares},
      cache_{cache},
      tail_{tail},
      next_packed_{recovered.next_packed},
      unlisted_{recovered.unlisted},
      checkpoint_end_{recovered.checkpoint_end},
      outcome_{unlisted_.empty() && files_.broken().empty() &&
                       catalog.segments.size() <= options.keep_segments
                   ? Outcome::kDone
                   : Outcome::kMoreToDo} {}

Instant Maintainer::due() const {
  if (is_busy() || rested_since_ == kNever) return kNever;
  const Segment& current = catalog_.segments.back();
  const std::uint64_t grown = current.end - checkpoint_end_;
  const bool is_short_of_room = !spares_.failure().empty();
  const Duration interval = (is_short_of_room ? kShortOfRoomInterval : kQuietInterval) *
                            static_cast<int>(1 + checkpoint_bytes_ / (2 * kMiB));
  if (outcome_ == Outcome::kFailed) return rested_since_ + interval;

  const bool has_rolled = current.start > checkpoint_end_;
  // Copying a large state holds up the journal's thread, so it is done as seldom as a quick restart allows.
  const std::uint64_t spacing =
      std::clamp(3 * std::min(sizes_.segment, kMaxReplayBytes), kLeastStreamPerCheckpoint * checkpoint_bytes_,
                 kMostStreamPerCheckpoint * checkpoint_bytes_);
  if ((has_rolled || grown >= kMaxReplayBytes) && grown >= spacing) {
    return rested_since_;
  }
  if (outcome_ == Outcome::kMoreToDo)
    return rested_since_ + (grown >= (kSegmentsPerPacking - 1) * sizes_.segment ? 0s : interval / 16);
  const bool reserve_is_gone = is_short_of_room && !spares_.has_reserve();
  const bool may_free = catalog_.segments.size() > options_.keep_segments || reserve_is_gone;
  return may_free && (grown != 0 || (reserve_is_gone && !saw_reserve_gone_)) ? rested_since_ + interval
                                                                             : kNever;
}

std::uint64_t Maintainer::room_bytes() const {
  if (!is_busy()) return ~std::uint64_t{0};
  const std::uint64_t most =
      (outcome_ == Outcome::kMoreToDo ? kSegmentsPerPacking : kSegmentsPerRound) * sizes_.segment;
  return most - std::min(most, catalog_.segments.back().end - round_end_);
}

void Maintainer::begin(Checkpoint checkpoint, std::function<SavedState()> state) {
  invariant(!is_busy(), "one checkpoint is written at a time");
  round_end_ = checkpoint.cursor().end;
  saw_reserve_gone_ = !spares_.has_reserve() && !spares_.failure().empty();
  round_ = std::make_shared<Round>(
      Round{std::move(checkpoint),
            {.keep_segments = options_.keep_segments, .reserve_is_gone = saw_reserve_gone_},
            next_packed_,
            std::move(state)});
}

bool Maintainer::pump(Instant now, Position durable) {
  if (!is_busy() && rested_since_ == kNever) rested_since_ = now;
  if (!can_start(durable)) return false;
  start();
  return true;
}

void Maintainer::start() {
  is_running_ = true;
  disk_.run_beside([this, round = round_] { round->run(disk_.folder(), files_, sizes_); },
                   [this] { finish(); });
}

void Maintainer::finish() {
  const std::shared_ptr<Round> round = std::move(round_);
  is_running_ = false;
  rested_since_ = kNever;
  checkpoint_bytes_ = round->checkpoint_bytes;
  const bool has_packed = !round->plan.pack.empty();
  if (has_packed) ++next_packed_;
  const std::string& problem = round->failure.empty() ? round->packing_failure : round->failure;
  if (!problem.empty() && outcome_ != Outcome::kFailed) {
    options_.log(Severity::kWarning, problem + ". Old segments are kept until this works");
  }
  outcome_ = !problem.empty() ? Outcome::kFailed : (has_packed ? Outcome::kMoreToDo : Outcome::kDone);
  is_in_doubt_ = !round->failure.empty() && (is_in_doubt_ || !round->removed().empty());
  if (!round->failure.empty()) {
    if (has_packed) unlisted_.push_back(round->packed_file);
    return;
  }
  checkpoint_end_ = round_end_;
  // Or a seek could find a message there that will be gone by its turn.
  const std::vector<FileId> removed = round->removed();
  if (!removed.empty()) saw_reserve_gone_ = false;  // A round drops only one for the reserve.
  for (const Extent& extent : catalog_.extents) {
    if (std::ranges::binary_search(removed, extent.file)) tail_.forget_up_to(extent.messages.last_id);
  }
  // Packing has taken space, or has failed for want of it.
  const auto removal = has_packed || !problem.empty() ? Spares::Removal::kAtOnce : Spares::Removal::kMayWait;
  for (const Segment& segment : catalog_.segments) {
    if (std::ranges::binary_search(removed, segment.file))
      spares_.retire(segment.file, segment.file_bytes, removal);
  }
  for (const FileId file : std::exchange(unlisted_, {})) spares_.retire(file, 0, Spares::Removal::kAtOnce);
  round->apply_to(catalog_);
  cache_.forget_recent();
}

std::uint64_t Maintainer::file_bytes() const {
  std::uint64_t total = 0;
  for (const char* name : kCheckpointNames) {
    if (const auto file = disk_.folder().open(name, Open::kRead)) total += file->size();
  }
  return total;
}

}  // namespace tuowei2::journal
