#include "journal/recovery.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "journal/scanner.hpp"
#include "journal/spares.hpp"
#include "journal/walk.hpp"

namespace tuowei2::journal {
namespace {

constexpr FileId kFirstSegment = 1;

/// Finds each listed segment's size, and sorts the other files into spares and leftovers.
void take_stock(Folder& folder, Recovered& recovered) {
  std::vector<FileId> listed;
  const std::vector<FileId> present = list_segments(folder);
  for (Segment& segment : recovered.catalog.segments) {
    if (!std::ranges::binary_search(present, segment.file)) throw_damage(folder, missing(segment.file));
    if (segment.end >= recovered.checkpoint_end) {
      segment.file_bytes = folder.open(name_of(segment.file), Open::kRead)->size();
    }
    if (segment.file_bytes < segment.end - segment.start) {
      throw_damage(folder, {name_of(segment.file), segment.file_bytes, "the file is cut short"});
    }
    segment.replay_from = segment.end;
    listed.push_back(segment.file);
  }
  const FileId current = listed.back();
  std::ranges::sort(listed);
  for (const FileId file : present) {
    if (is_packed(file)) recovered.next_packed = file + 1;
    if (file == current + 1 + recovered.spares.size()) {
      recovered.spares.push_back(file);
    } else if ((file < current || is_packed(file)) && !std::ranges::binary_search(listed, file)) {
      recovered.unlisted.push_back(file);
    }
  }
}

}  // namespace

bool holds_journal(Folder& folder) {
  const std::vector<FileId> files = list_segments(folder);
  const auto exists = [&](const char* name) { return folder.open(name, Open::kRead) != nullptr; };
  if (std::ranges::any_of(kCheckpointNames, exists)) return true;
  if (files != std::vector{kFirstSegment}) return !files.empty();
  return Scanner{folder, {.file = kFirstSegment}}.search(Scanner::Known::kNothing);
}

Damage no_checkpoint() { return {kCheckpointNames[0], 0, "neither copy of the checkpoint is whole"}; }

Checkpoint load_or_create(Disk& disk, CheckpointFiles& files, const Sizes& sizes) {
  Folder& folder = disk.folder();
  if (auto checkpoint = files.read()) return std::move(*checkpoint);
  if (holds_journal(folder)) throw_damage(folder, no_checkpoint());
  make_segment(folder, kFirstSegment, sizes.segment);
  Checkpoint checkpoint{.identity = disk.random_word() | 1, .flags = kCleanEnd};
  checkpoint.catalog.segments.push_back({.file = kFirstSegment, .file_bytes = sizes.segment});
  files.create(checkpoint);
  return checkpoint;
}

Recovered recover(Folder& folder, Checkpoint checkpoint, Tail& tail, const Options& options,
                  const Replay& replay) {
  Cursor cursor = checkpoint.cursor();
  Recovered recovered{
      .identity = cursor.identity, .catalog = std::move(checkpoint.catalog), .checkpoint_end = cursor.end};
  Catalog& catalog = recovered.catalog;

  for_each_record(checkpoint.records, replay);

  Visitor visitor{
      .batch = [&](const Batch& batch, Position, bool) { for_each_record(batch.records, replay); },
      .damage = [&](const Damage& damage) { throw_damage(folder, damage); }};
  for (const Segment& segment : catalog.segments) {
    if (segment.replay_from == segment.end) continue;
    walk_listed(folder, cursor.identity, segment, segment.replay_from, visitor);
  }

  bool ended_cleanly = (checkpoint.flags & kCleanEnd) != 0;
  Position written_end = cursor.end;
  const Sizes sizes{options.segment_bytes};
  visitor.batch = [&](const Batch& batch, Position start, bool in_tail) {
    if (!in_tail) written_end = batch.end();
    if (batch.header.file != catalog.segments.back().file)
      catalog.segments.push_back({batch.header.file, start});
    catalog.note(batch.header, batch.messages, sizes.extent);
    ended_cleanly = (batch.header.flags & kCleanEnd) != 0;
    for_each_record(batch.records, replay);
  };
  const auto contents = TailContents::of(tail.file_bytes(), cursor.identity, folder.boot_id());
  if (contents) walk_with_tail(folder, cursor, *contents, visitor);
  // A tail can be older than the segments if the folder was copied while in use.
  const bool tail_is_current = contents && contents->header.committed == cursor.end &&
                               contents->header.durable == written_end && !stream_goes_on(folder, cursor);
  if (!tail_is_current) walk_to_torn_end(folder, cursor, visitor);
  take_stock(folder, recovered);
  folder.sync();  // The last process may have died between a rename and its sync.

  recovered.next_id = cursor.next_id;
  recovered.needs_opening_batch = ended_cleanly || !tail_is_current;
  if (tail_is_current) {
    tail.resume(recovered.next_id);
    return recovered;
  }
  for (const Segment& segment : catalog.segments) {
    if (segment.end <= recovered.checkpoint_end || is_packed(segment.file)) continue;
    folder.open(name_of(segment.file), Open::kWrite)->sync();
  }
  if (!ended_cleanly) {
    recovered.next_id += kPowerCutIdJump;
    options.log(Severity::kWarning,
                fmt::format("the journal was not closed before the machine stopped, or was repaired: any "
                            "message from id {} on was not durable and is gone, and ids go on from {}",
                            cursor.next_id, recovered.next_id));
  }
  tail.reset(cursor.identity, cursor.end, recovered.next_id);
  return recovered;
}

}  // namespace tuowei2::journal
