// Which segments the journal has, and where in them each message lies.
#pragma once

#include "journal/format.hpp"

namespace tuowei2::journal {

struct Segment {
  static constexpr bool kPlainBytes = true;
  FileId file = 0;
  Position start = 0;
  Position end = 0;          // Of its last batch.
  Position replay_from = 0;  // In a checkpoint: `end`, unless a repair left records here to replay.
  std::uint64_t file_bytes = 0;
};

/// Neighbouring batches that are read as one. The first and the last hold messages.
struct Extent {
  static constexpr bool kPlainBytes = true;
  FileId file = 0;
  Position position = 0;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  MessageSummary messages;
};
static_assert(sizeof(Segment) == 40 && sizeof(Extent) == 64);

struct Catalog {
  std::vector<Segment> segments;  // Oldest first. The last is the one being written.
  std::vector<Extent> extents;    // In id order.

  /// Adds a batch to the last segment.
  void note(const BatchHeader& header, const MessageSummary& messages, std::uint64_t extent_bytes);
  /// The extents from the first one that ends at or after `id`.
  std::span<const Extent> from(MessageId id) const;
  bool has(const Extent& extent) const;
  /// Removes the sorted `files`.
  void remove(std::span<const FileId> files);
  /// Adds all of `other` before the segment `place`.
  void insert(FileId place, const Catalog& other);
  /// Whether it is in order and can be searched.
  bool is_sound() const;
};

}  // namespace tuowei2::journal
