// Repair changes no segment in place. It writes packed copies of the damaged ones, starts a fresh segment,
// and switches to them with one checkpoint, which has the old one's records and marks what is still to
// replay.
#include <algorithm>
#include <set>

#include "journal/packer.hpp"
#include "journal/posix_folder.hpp"
#include "journal/spares.hpp"
#include "journal/survey.hpp"

namespace tuowei2::journal {
namespace {

/// Damage can hide any number of ids that were given out. This is more than a day's worth at a million a
/// second.
constexpr MessageId kRepairIdJump = MessageId{1} << 37;

/// Lists every readable batch in a new catalog, copying those of the chosen segments.
class Rebuilder {
 public:
  Rebuilder(Folder& folder, std::uint64_t identity, std::set<FileId> to_copy, FileId first_packed)
      : folder_{folder}, identity_{identity}, to_copy_{std::move(to_copy)}, next_packed_{first_packed} {}

  void add(const Batch& batch, const Survey::Place& place) {
    if (batch.header.file != file_) begin_segment(batch.header.file, place.start);
    if (place.is_replayed && !replay_from_)
      replay_from_ = packer_ ? packer_->end_batch() : catalog_.segments.back().end;
    if (!packer_) {
      catalog_.note(batch.header, batch.messages, sizes_.extent);
      last_id_ = std::max(last_id_, batch.messages.last_id);
      return;
    }
    for_each_record(batch.records, [&](ByteView record) {
      const layout::MessageHeader* message = as_message(record);
      if (message != nullptr && message->id <= last_id_) return;  // A compaction's original and copy.
      if (message != nullptr) last_id_ = message->id;
      packer_->add(record);
    });
  }

  Catalog finish() {
    end_segment();
    return std::move(catalog_);
  }

 private:
  void begin_segment(FileId file, Position start) {
    end_segment();
    file_ = file;
    if (to_copy_.contains(file)) {
      packer_.emplace(folder_, identity_, next_packed_++, sizes_.extent);
    } else {
      catalog_.segments.push_back(
          {file, start, start, start, folder_.open(name_of(file), Open::kRead)->size()});
    }
  }

  void end_segment() {
    if (packer_) catalog_.insert(0, packer_->finish());
    if (replay_from_) catalog_.segments.back().replay_from = *replay_from_;
    packer_.reset();
    replay_from_.reset();
  }

  Folder& folder_;
  std::uint64_t identity_;
  std::set<FileId> to_copy_;
  FileId next_packed_;
  Sizes sizes_{Options{}.segment_bytes};
  Catalog catalog_;
  FileId file_ = 0;
  MessageId last_id_ = 0;
  std::optional<Packer> packer_;
  std::optional<Position> replay_from_;
};

/// Finds the segments that cannot be read straight through as they stand.
class GapFinder {
 public:
  void add(const Batch& batch, const Survey::Place& place) {
    const BatchHeader& header = batch.header;
    const bool is_first = std::exchange(file_, header.file) != header.file;
    const bool follows =
        is_first ? header.position == place.start : header.position - header.gap_bytes == end_;
    const bool repeats = batch.messages.count != 0 && batch.messages.first_id <= last_id_;
    if (!follows || repeats || place.in_tail) files.insert(file_);
    end_ = batch.end();
    last_id_ = std::max(last_id_, batch.messages.last_id);
  }

  std::set<FileId> files;

 private:
  FileId file_ = 0;
  Position end_ = 0;
  MessageId last_id_ = 0;
};

}  // namespace

Report repair_journal(Folder& folder, const Progress& progress) {
  Survey survey{folder};
  GapFinder gaps;
  Report report =
      survey.walk([&](const Batch& batch, const auto& place) { gaps.add(batch, place); }, progress);
  if (report.damage.empty()) return report;

  std::set<FileId> damaged;
  for (const Damage& damage : report.damage) {
    if (const auto file = file_named(damage.file)) damaged.insert(*file);
  }
  gaps.files.insert(damaged.begin(), damaged.end());
  FileId last_plain = survey.end().file & ~kPacked;
  FileId last_packed = kPacked;
  std::vector<FileId> known = list_segments(folder);
  known.insert(known.end(), damaged.begin(), damaged.end());
  for (const FileId file : known) {
    FileId& last = is_packed(file) ? last_packed : last_plain;
    last = std::max(last, file);
  }

  // Where nothing at all is readable, any identity will do.
  const std::uint64_t identity =
      survey.checkpoint().identity != 0 ? survey.checkpoint().identity : folder.boot_id();
  Rebuilder rebuilder{folder, identity, gaps.files, last_packed + 1};
  survey.walk([&](const Batch& batch, const auto& place) { rebuilder.add(batch, place); }, progress);
  Checkpoint checkpoint{.identity = identity,
                        .next_id = std::max(survey.end().next_id, report.last_id + 1) + kRepairIdJump,
                        .catalog = rebuilder.finish(),
                        .records = survey.checkpoint().records};

  // It starts beyond the old tail, which is then seen to be out of date. The supervisor soon rolls out of it.
  Position start = survey.end().end;
  for (const Segment& segment : checkpoint.catalog.segments) start = std::max(start, segment.end);
  start = block_ceiling(start) + kBlockBytes;
  constexpr std::uint64_t kFreshBytes = 16 * kBlockBytes;
  make_segment(folder, last_plain + 1, kFreshBytes);
  checkpoint.catalog.segments.push_back({last_plain + 1, start, start, start, kFreshBytes});
  survey.files().create(checkpoint);

  for (const FileId file : damaged) {
    if (!folder.open(name_of(file), Open::kRead)) continue;
    folder.rename(name_of(file), report.set_aside.emplace_back(name_of(file) + ".damaged"));
  }
  if (std::ranges::count(report.damage, kTailName, &Damage::file) != 0) {
    folder.rename(kTailName, report.set_aside.emplace_back(std::string{kTailName} + ".damaged"));
  }
  folder.sync();
  return report;
}

Report repair_journal(const std::string& folder, const Progress& progress) {
  return repair_journal(*lock_folder(folder), progress);
}

}  // namespace tuowei2::journal
