#include "journal/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "journal/posix_folder.hpp"
#include "journal/recovery.hpp"
#include "journal/scanner.hpp"
#include "model/names.hpp"

namespace tuowei2::journal {
namespace {

Checkpoint checkpoint_from_segments(Folder& folder) {
  Checkpoint checkpoint;
  std::multimap<MessageId, Segment> by_id;
  for (const FileId file : list_segments(folder)) {
    Scanner scanner{folder, {.identity = checkpoint.identity, .file = file}};
    if (!scanner.search(by_id.empty() ? Scanner::Known::kNothing : Scanner::Known::kIdentity)) continue;
    const auto first = scanner.next();
    if (!first) continue;
    const MessageId id = first->header.next_id - first->messages.count;
    const MessageId order = first->messages.count != 0 ? first->messages.first_id : id;
    while (scanner.search(Scanner::Known::kStart) && scanner.next()) {
    }
    const Cursor& end = scanner.cursor();
    by_id.emplace(order, Segment{file, end.start, end.end, end.start});
    checkpoint.identity = end.identity;
    checkpoint.next_id = std::max(checkpoint.next_id, end.next_id);
  }
  for (const auto& [id, segment] : by_id) checkpoint.catalog.segments.push_back(segment);
  return checkpoint;
}

/// Counts what a walk finds, and works out which ids its damage took.
class Tally {
 public:
  void add(const Batch& batch) {
    if (std::exchange(file_, batch.header.file) != batch.header.file) ++report_.segments;
    for_each_record(batch.records, [&](ByteView record) { report_.changes += as_message(record) ? 0 : 1; });
    const MessageSummary& messages = batch.messages;
    if (messages.count != 0 || !is_packed(file_)) {
      close_loss((messages.count != 0 ? messages.first_id : batch.header.next_id) - 1);
    }
    expect(batch.header.next_id);
    if (messages.count == 0) return;
    if (report_.messages == 0) report_.first_id = messages.first_id;
    report_.last_id = messages.last_id;
    report_.messages += messages.count;
  }

  void add(const Damage& damage) {
    report_.damage.push_back(damage);
    if (lost_from_ == 0) lost_from_ = next_id_;
  }

  /// No id below this one is still to come.
  void expect(MessageId id) { next_id_ = std::max(next_id_, id); }

  void close_loss(MessageId last) {
    if (lost_from_ != 0 && lost_from_ <= last) report_.lost.push_back({lost_from_, last});
    lost_from_ = 0;
  }

  Report& report() { return report_; }

 private:
  Report report_;
  FileId file_ = 0;
  MessageId next_id_ = 1;
  MessageId lost_from_ = 0;
};

}  // namespace

Survey::Survey(Folder& folder) : folder_{folder}, files_{folder, 2 * Sizes{Options{}.segment_bytes}.turn} {
  // A running supervisor can be writing first one copy and then the other while we read them.
  auto checkpoint = files_.read();
  for (int tries = 0; !checkpoint && tries < 100 && folder.is_in_use(); ++tries) checkpoint = files_.read();
  if (checkpoint) {
    checkpoint_ = std::move(*checkpoint);
  } else if (holds_journal(folder)) {
    checkpoint_ = checkpoint_from_segments(folder);
    checkpoint_damage_.push_back(no_checkpoint());
  } else {
    throw Error{TUOWEI2_NOT_FOUND, fmt::format("{} holds no journal: name the supervisor's persist-dir",
                                               printable(folder.path()))};
  }
  copy_tail();
}

void Survey::copy_tail() {
  const auto file = folder_.open(kTailName, Open::kRead);
  if (!file) return;
  const ByteView live = file->map();
  tail_ = TailContents::of(live, checkpoint_.identity, folder_.boot_id());
  if (!tail_) return;
  tail_copy_ = Blocks{tail_->data.size()};
  const TailHeader& header = tail_->header;
  const Position turn =
      std::clamp(std::ranges::max(header.laps), std::min(header.durable, header.committed), header.committed);
  for (const auto& [from, to] : {std::pair{header.durable, turn}, std::pair{turn, header.committed}}) {
    const ByteView run = tail_->at(from, to - from);
    if (!run.empty()) std::ranges::copy(run, tail_copy_.data() + (run.data() - tail_->data.data()));
  }
  tail_->data = tail_copy_.bytes();
  // Whatever a running supervisor overwrote meanwhile had become durable first.
  std::atomic_thread_fence(std::memory_order_acquire);
  const auto later = TailContents::of(live, checkpoint_.identity, header.boot_id);
  if (later) tail_->header.durable = later->header.durable;
}

Report Survey::walk(const BatchVisitor& visit, const Progress& progress) {
  const Catalog& catalog = checkpoint_.catalog;
  const bool is_live = folder_.is_in_use();
  std::uint64_t total_bytes = 0;
  std::uint64_t done_bytes = 0;
  for (const Segment& segment : catalog.segments) total_bytes += segment.end - segment.start;

  Tally tally;
  tally.report().damage = checkpoint_damage_;
  Position replay_from = 0;
  const Visitor visitor{.batch =
                            [&](const Batch& batch, Position start, bool in_tail) {
                              tally.add(batch);
                              visit(batch, {start, in_tail, batch.header.position >= replay_from});
                              done_bytes += batch.header.gap_bytes + batch.header.bytes;
                              if (progress) progress(done_bytes, std::max(done_bytes, total_bytes));
                            },
                        .damage =
                            [&](const Damage& damage) {
                              const bool was_retired = is_live && !folder_.open(damage.file, Open::kRead);
                              if (!was_retired) tally.add(damage);
                            }};

  auto extent = catalog.extents.begin();
  for (const Segment& segment : catalog.segments) {
    const auto first = extent;
    while (extent != catalog.extents.end() && extent->file == segment.file) ++extent;
    if (first != extent) tally.expect(first->messages.first_id);
    replay_from = segment.replay_from;
    walk_listed(folder_, checkpoint_.identity, segment, segment.start, visitor);
    if (checkpoint_damage_.empty()) tally.close_loss(first != extent ? (extent - 1)->messages.last_id : 0);
  }
  if (catalog.segments.empty()) return std::move(tally.report());

  end_ = checkpoint_.cursor();
  tally.expect(end_.next_id);
  replay_from = 0;
  if (tail_) walk_with_tail(folder_, end_, *tail_, visitor);
  const bool is_stale =
      !is_live && tail_ && end_.end >= tail_->header.committed && stream_goes_on(folder_, end_);
  if (!tail_ || is_stale) walk_to_torn_end(folder_, end_, visitor);
  if (tail_) end_.end = std::max(end_.end, tail_->header.committed);
  tally.close_loss(IdRange::kOpen);
  return std::move(tally.report());
}

Report read_journal(Folder& folder, const RecordVisitor& visit, const Progress& progress) {
  Survey survey{folder};
  const Checkpoint& checkpoint = survey.checkpoint();
  std::uint64_t offset = checkpoint.records_offset();
  for_each_record(checkpoint.records, [&](ByteView record) {
    visit({record, survey.files().name(), std::exchange(offset, offset + record.size()), true});
  });
  FileId file = 0;
  std::string name;
  const auto visit_batch = [&](const Batch& batch, const Survey::Place& place) {
    if (std::exchange(file, batch.header.file) != batch.header.file) name = name_of(file);
    offset = batch.header.position - place.start + sizeof(BatchHeader);
    for_each_record(batch.records, [&](ByteView record) {
      visit({record, name, std::exchange(offset, offset + record.size())});
    });
  };
  return survey.walk(visit_batch, progress);
}

Report read_journal(const std::string& folder, const RecordVisitor& visit, const Progress& progress) {
  return read_journal(*open_folder(folder), visit, progress);
}

}  // namespace tuowei2::journal
