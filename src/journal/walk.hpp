// Reads the journal in order and tells a torn end from damage, for recovery and for the offline tools.
#pragma once

#include "journal/catalog.hpp"
#include "journal/tail.hpp"

namespace tuowei2::journal {

struct Visitor {
  /// `start` is the position of the batch's segment. A batch `in_tail` may not be in its segment yet.
  std::function<void(const Batch&, Position start, bool in_tail)> batch;
  /// If this returns, the walk goes on with the next whole batch.
  std::function<void(const Damage&)> damage;
};

/// Visits a segment that a checkpoint lists, from the batch boundary `from` to its listed end.
void walk_listed(Folder& folder, std::uint64_t identity, const Segment& segment, Position from,
                 const Visitor& visitor);

/// Visits the batches after `cursor`, up to the last that `tail` has committed.
void walk_with_tail(Folder& folder, Cursor& cursor, const TailContents& tail, const Visitor& visitor);

/// Visits the batches after `cursor` that the segments hold. They end at the first that is not whole, unless
/// a later one says that it had been synced: then it is damage.
void walk_to_torn_end(Folder& folder, Cursor& cursor, const Visitor& visitor);

/// Whether the segments hold a batch directly after `cursor`.
bool stream_goes_on(Folder& folder, const Cursor& cursor);

}  // namespace tuowei2::journal
