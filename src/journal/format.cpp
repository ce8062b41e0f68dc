#include "journal/format.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "model/message_view.hpp"
#include "model/names.hpp"

namespace tuowei2::journal {
namespace {

constexpr std::size_t kBatchCrcFrom = offsetof(BatchHeader, bytes);

}  // namespace

std::string name_of(FileId file) {
  return fmt::format("{}-{:010}.seg", is_packed(file) ? "packed" : "journal", file & ~kPacked);
}

std::optional<FileId> file_named(std::string_view name) {
  const std::string_view digits = name.substr(name.find('-') + 1);
  FileId file = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), file);
  if (name.starts_with("packed")) file |= kPacked;
  return name_of(file) == name ? std::optional{file} : std::nullopt;
}

std::vector<FileId> list_segments(Folder& folder) {
  std::vector<FileId> files;
  for (const std::string& name : folder.list()) {
    if (const auto file = file_named(name)) files.push_back(*file);
  }
  std::ranges::sort(files);
  return files;
}

std::uint32_t crc32c(ByteView bytes) {
  std::uint32_t state = ~0U;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), std::size_t{1} << 30);  // ISA-L takes an int.
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                        static_cast<int>(size), state);
    bytes = bytes.subspan(size);
  }
  return ~state;
}

void seal_batch(std::byte* start, const BatchHeader& header) {
  std::memcpy(start, &header, sizeof header);
  const std::uint32_t crc = crc32c({start + kBatchCrcFrom, header.bytes - kBatchCrcFrom});
  std::memcpy(start + offsetof(BatchHeader, crc), &crc, sizeof crc);
}

void MessageSummary::add(const layout::MessageHeader& message) {
  add({message.id, message.id, WallTime{Duration{message.timestamp_ns}}, 1, message.record_bytes});
}

void MessageSummary::add(const MessageSummary& later) {
  if (count == 0) first_id = later.first_id;
  last_id = later.last_id;
  latest = std::max(latest, later.latest);
  count += later.count;
  bytes += later.bytes;
}

std::optional<MessageSummary> check_records(ByteView records, MessageIndex* index) {
  MessageSummary messages;
  while (!records.empty()) {
    if (records.size() < sizeof(RecordHeader)) return std::nullopt;
    const auto& [size, kind, unused] = *reinterpret_cast<const RecordHeader*>(records.data());
    if (size == 0 || size % 8 != 0 || size > records.size()) return std::nullopt;
    if (const layout::MessageHeader* message = as_message(records)) {
      if (!MessageView::fits(records.first(size)) || message->id <= messages.last_id) return std::nullopt;
      messages.add(*message);
      if (index != nullptr) index->offsets.push_back(records.data() - index->base);
    } else if (kind != RecordKind::kChange) {
      return std::nullopt;
    }
    records = records.subspan(size);
    // The next batch, about, so that its checksum does not wait for memory.
    layout::prefetch_ahead<layout::Intent::kRead, std::size_t{32} << 10>(records.data(), size);
  }
  return messages;
}

std::optional<Batch> batch_at(const Source& source, const Cursor& cursor, Position position,
                              MessageIndex* index) {
  BatchHeader header;
  const ByteView front = source(position, sizeof header);
  if (front.empty() || position % 8 != 0) return std::nullopt;
  std::memcpy(&header, front.data(), sizeof header);
  if (header.magic != kBatchMagic || header.version != kFormatVersion || header.identity != cursor.identity ||
      header.file != cursor.file || header.position != position || header.next_id < cursor.next_id ||
      header.bytes < sizeof header) {
    return std::nullopt;
  }
  const ByteView whole = source(position, header.bytes);
  if (whole.empty() || crc32c(whole.subspan(kBatchCrcFrom)) != header.crc) return std::nullopt;
  const ByteView records = whole.subspan(sizeof header);
  const auto messages = check_records(records, index);
  if (!messages) return std::nullopt;
  if (messages->count != 0 && (messages->first_id < cursor.next_id || messages->last_id >= header.next_id)) {
    return std::nullopt;
  }
  return Batch{header, records, *messages};
}

std::optional<Batch> batch_after(const Source& source, const Cursor& cursor, MessageIndex* index) {
  if (cursor.end >= cursor.start) {
    const std::size_t indexed = index != nullptr ? index->offsets.size() : 0;
    if (auto batch = batch_at(source, cursor, cursor.end, index)) return batch;
    if (index != nullptr) index->offsets.resize(indexed);
  }
  const Position boundary = block_ceiling(cursor.end);
  if (boundary == cursor.end) return std::nullopt;
  auto batch = batch_at(source, cursor, boundary, index);
  return batch && batch->header.gap_bytes == boundary - cursor.end ? batch : std::nullopt;
}

void throw_damage(const Folder& folder, const Damage& damage) {
  throw Error{
      TUOWEI2_DAMAGED,
      fmt::format("the journal is damaged in {} at offset {}: {}. Restore the folder from a backup, or "
                  "run `tuowei2-cli journal repair` on it to set the damage aside and list the ids lost",
                  printable(folder.path_of(damage.file)), damage.offset, damage.what)};
}

Damage missing(FileId file) { return {name_of(file), 0, "the file is missing"}; }

}  // namespace tuowei2::journal
