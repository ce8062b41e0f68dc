// Makes a new journal, or reads back an old one.
#pragma once

#include "journal/checkpoint.hpp"
#include "journal/tail.hpp"

namespace tuowei2::journal {

using Replay = std::function<void(ByteView record)>;

struct Recovered {
  std::uint64_t identity = 0;
  MessageId next_id = 1;
  Catalog catalog;
  Position checkpoint_end = 0;
  /// A batch must be durable before any id is given out, or a power cut could bring that id round again.
  bool needs_opening_batch = false;
  std::vector<FileId> spares;
  std::vector<FileId> unlisted;  // Left over from maintenance that a crash cut short.
  FileId next_packed = kPacked + 1;
};

/// The folder's checkpoint, after making one if it holds no journal yet.
Checkpoint load_or_create(Disk& disk, CheckpointFiles& files, const Sizes& sizes);

/// Replays `checkpoint` and all that follows it, and leaves `tail` ready for the next batch. What the tail
/// holds beyond its durable mark is still to be written.
Recovered recover(Folder& folder, Checkpoint checkpoint, Tail& tail, const Options& options,
                  const Replay& replay);

/// Whether the folder has anything but what an unfinished first start leaves.
bool holds_journal(Folder& folder);
Damage no_checkpoint();

}  // namespace tuowei2::journal
