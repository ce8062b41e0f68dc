// The stream of batches, for its writers and its readers. docs/formats.md describes it.
#pragma once

#include <optional>

#include "journal/disk.hpp"
#include "model/record_header.hpp"

namespace tuowei2::journal {

/// A place in the journal's stream of bytes. Rises with each record.
using Position = std::uint64_t;

/// Numbers a segment. Those with kPacked set were written by compaction or repair, and count positions from
/// 0.
using FileId = std::uint64_t;
inline constexpr FileId kPacked = FileId{1} << 63;
constexpr bool is_packed(FileId file) { return (file & kPacked) != 0; }

std::string name_of(FileId file);
std::optional<FileId> file_named(std::string_view name);
/// Sorted, so the packed ones come last.
std::vector<FileId> list_segments(Folder& folder);

inline constexpr std::uint8_t kFormatVersion = 1;
inline constexpr std::uint32_t kBatchMagic = 0x4232'5754;  // "TW2B"
inline constexpr std::uint8_t kCleanEnd = 1;               // No later id was given out.

/// More ids than the tail can hold unsynced. Skipping them after a power cut means that none is reused, and
/// that every batch left beyond the torn point has too low a `next_id` to be taken for a new one.
inline constexpr MessageId kPowerCutIdJump = MessageId{1} << 24;

struct BatchHeader {
  std::uint32_t magic = kBatchMagic;
  std::uint32_t crc = 0;        // Of all that follows it in the batch.
  std::uint32_t bytes = 0;      // With this header.
  std::uint16_t gap_bytes = 0;  // Unused bytes since the previous batch, up to a block boundary.
  std::uint8_t version = kFormatVersion;
  std::uint8_t flags = 0;
  std::uint64_t identity = 0;
  FileId file = 0;
  Position position = 0;
  Position synced = 0;    // All before this was known to be durable.
  MessageId next_id = 0;  // After this batch.
};
static_assert(sizeof(BatchHeader) == 56 && offsetof(BatchHeader, identity) == 16);

std::uint32_t crc32c(ByteView bytes);

/// Puts `header`, with its CRC, at `start`, where its records already follow.
void seal_batch(std::byte* start, const BatchHeader& header);

struct MessageSummary {
  MessageId first_id = 0;
  MessageId last_id = 0;
  WallTime latest{};
  std::uint32_t count = 0;
  std::uint32_t bytes = 0;

  void add(const layout::MessageHeader& message);
  void add(const MessageSummary& later);
};

struct Batch {
  BatchHeader header;
  ByteView records;
  MessageSummary messages;

  Position end() const { return header.position + header.bytes; }
};

/// The message that a record holds, or null.
inline const layout::MessageHeader* as_message(ByteView record) {
  const bool is_message = reinterpret_cast<const RecordHeader*>(record.data())->kind == RecordKind::kMessage;
  return is_message ? reinterpret_cast<const layout::MessageHeader*>(record.data()) : nullptr;
}

/// Notes where messages start while their records are checked, which saves a second walk.
struct MessageIndex {
  const std::byte* base;
  std::vector<std::uint32_t>& offsets;  // From `base`.
};

/// Nothing unless these are whole records, with rising ids. Safe on any 8-aligned bytes.
std::optional<MessageSummary> check_records(ByteView records, MessageIndex* index = nullptr);

/// For records that passed check_records().
template <class Visit>
void for_each_record(ByteView records, const Visit& visit) {
  while (!records.empty()) {
    const std::size_t size = reinterpret_cast<const RecordHeader*>(records.data())->record_bytes;
    visit(records.first(size));
    records = records.subspan(size);
  }
}

/// How far a reader has come.
struct Cursor {
  std::uint64_t identity = 0;
  FileId file = 0;
  Position start = 0;  // Of the file.
  Position end = 0;    // Of the last batch read.
  MessageId next_id = 0;

  void pass(const Batch& batch) {
    end = batch.end();
    next_id = batch.header.next_id;
  }
};

/// The bytes at a position, or none unless it has them all. They last until its next call.
using Source = std::function<ByteView(Position, std::size_t bytes)>;

/// The batch at `position`, if it is whole, is of the cursor's journal and file, and is not from its past.
std::optional<Batch> batch_at(const Source& source, const Cursor& cursor, Position position,
                              MessageIndex* index = nullptr);
/// The batch that directly follows the cursor, in the cursor's file.
std::optional<Batch> batch_after(const Source& source, const Cursor& cursor, MessageIndex* index = nullptr);

struct Damage {
  std::string file;  // Its name in the folder.
  std::uint64_t offset = 0;
  std::string what = "the data there is not what was written";
};

/// Throws Error{TUOWEI2_DAMAGED}.
[[noreturn]] void throw_damage(const Folder& folder, const Damage& damage);
Damage missing(FileId file);

}  // namespace tuowei2::journal
