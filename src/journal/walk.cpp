#include "journal/walk.hpp"

#include <algorithm>

#include "journal/scanner.hpp"

namespace tuowei2::journal {
namespace {

constexpr Position kNoLimit = ~Position{0};

Cursor in_next_segment(Cursor cursor) {
  ++cursor.file;
  cursor.start = block_ceiling(cursor.end);
  return cursor;
}

/// Visits batches for as long as each directly follows the last, up to `limit`.
void follow(Folder& folder, Cursor& cursor, Position limit, const Visitor& visitor) {
  for (Cursor from = cursor; cursor.end < limit; from = in_next_segment(cursor)) {
    Scanner scanner{folder, from};
    while (cursor.end < limit) {
      const auto batch = scanner.next();
      if (!batch) break;
      cursor = scanner.cursor();
      visitor.batch(*batch, cursor.start, false);
    }
    if (cursor.file != from.file) return;
  }
}

/// What lies beyond a break in the stream.
struct Beyond {
  std::optional<Cursor> resume;   // Just before the first whole batch.
  bool was_synced = false;        // Some batch says that the bytes at the break had been.
  std::optional<FileId> missing;  // A segment between the break and `resume`, or the very next.
};

Beyond look_beyond(Folder& folder, const Cursor& broken) {
  Beyond beyond;
  FileId expected = broken.file;
  for (const FileId file : list_segments(folder)) {
    if (file < broken.file || is_packed(file)) continue;
    const std::optional<FileId> skipped = file != expected ? std::optional{expected} : std::nullopt;
    if (!beyond.missing && !beyond.resume) beyond.missing = skipped;
    expected = file + 1;

    Cursor from = broken;
    from.file = file;
    Scanner scanner{folder, from};
    auto known = file == broken.file ? Scanner::Known::kStart : Scanner::Known::kIdentity;
    for (; scanner.search(known); known = Scanner::Known::kStart) {
      if (!beyond.resume) beyond.resume = scanner.cursor();
      const auto batch = scanner.next();
      if (!batch) break;
      beyond.was_synced = batch->header.synced > broken.end;
      if (beyond.was_synced) return beyond;
    }
  }
  if (!beyond.resume && beyond.missing > broken.file + 1) beyond.missing.reset();
  return beyond;
}

Damage damage_at(const Cursor& broken, const Beyond& beyond) {
  if (beyond.missing) return missing(*beyond.missing);
  const auto& resume = beyond.resume;
  if (resume && resume->file != broken.file && resume->start == block_ceiling(broken.end) &&
      resume->end != resume->start) {
    return {name_of(resume->file), 0};
  }
  return {name_of(broken.file), broken.end - broken.start};
}

/// The batch of the tail that follows `cursor`, which moves on to its segment.
std::optional<Batch> next_in_tail(const Source& source, Cursor& cursor) {
  if (auto batch = batch_after(source, cursor)) return batch;
  auto batch = batch_after(source, in_next_segment(cursor));
  if (batch) cursor = in_next_segment(cursor);
  return batch;
}

/// Moves `cursor` to just before the first whole batch of the tail at or after `from`.
bool search_tail(const TailContents& tail, const Source& source, Position from, Cursor& cursor) {
  from = std::max(from, tail.header.committed - std::min(tail.header.committed, 2 * tail.data.size()));
  for (Position position = layout::round_up(from, 8); position < tail.header.committed; position += 8) {
    const ByteView front = tail.at(position, sizeof(BatchHeader));
    if (front.empty()) continue;
    Cursor found = cursor;
    found.file = reinterpret_cast<const BatchHeader*>(front.data())->file;
    found.end = position;
    if (found.file < cursor.file || !batch_at(source, found, position)) continue;
    if (found.file != cursor.file) found.start = block_floor(position);
    cursor = found;
    return true;
  }
  return false;
}

}  // namespace

void walk_listed(Folder& folder, std::uint64_t identity, const Segment& segment, Position from,
                 const Visitor& visitor) {
  Scanner scanner{folder, {identity, segment.file, segment.start, from}};
  if (scanner.is_missing()) return visitor.damage(missing(segment.file));
  while (scanner.cursor().end < segment.end) {
    if (const auto batch = scanner.next()) {
      visitor.batch(*batch, segment.start, false);
    } else {
      visitor.damage({name_of(segment.file), scanner.cursor().end - segment.start});
      if (!scanner.search(Scanner::Known::kStart)) return;
    }
  }
}

void walk_with_tail(Folder& folder, Cursor& cursor, const TailContents& tail, const Visitor& visitor) {
  const Source source = [&](Position position, std::size_t bytes) { return tail.at(position, bytes); };
  const Position durable = std::min(tail.header.durable, tail.header.committed);
  // The marks have no checksum, but each must be the end of a batch.
  const auto check_mark = [&](Position mark, std::uint64_t offset) {
    if (cursor.end > mark) visitor.damage({kTailName, offset});
  };
  follow(folder, cursor, durable, visitor);
  if (cursor.end >= tail.header.committed) return;
  check_mark(durable, offsetof(TailHeader, durable));
  for (; cursor.end < durable; follow(folder, cursor, durable, visitor)) {
    const Beyond beyond = look_beyond(folder, cursor);
    visitor.damage(damage_at(cursor, beyond));
    if (beyond.resume && beyond.resume->end < durable) {
      cursor = *beyond.resume;
    } else if (!search_tail(tail, source, durable, cursor)) {
      return;
    }
  }
  while (cursor.end < tail.header.committed) {
    if (const auto batch = next_in_tail(source, cursor)) {
      cursor.pass(*batch);
      visitor.batch(*batch, cursor.start, true);
      check_mark(tail.header.committed, offsetof(TailHeader, committed));
    } else {
      const ByteView place = tail.at(cursor.end, 1);
      visitor.damage({kTailName, place.empty() ? 0 : kBlockBytes + (place.data() - tail.data.data())});
      if (!search_tail(tail, source, cursor.end, cursor)) return;
    }
  }
}

void walk_to_torn_end(Folder& folder, Cursor& cursor, const Visitor& visitor) {
  for (;;) {
    follow(folder, cursor, kNoLimit, visitor);
    const Beyond beyond = look_beyond(folder, cursor);
    if (!beyond.was_synced && !beyond.missing) return;
    visitor.damage(damage_at(cursor, beyond));
    if (!beyond.resume) return;
    cursor = *beyond.resume;
  }
}

bool stream_goes_on(Folder& folder, const Cursor& cursor) {
  return Scanner{folder, cursor}.next() || Scanner{folder, in_next_segment(cursor)}.next();
}

}  // namespace tuowei2::journal
