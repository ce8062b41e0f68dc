#include "journal/catalog.hpp"

#include <algorithm>

namespace tuowei2::journal {

void Catalog::note(const BatchHeader& header, const MessageSummary& messages, std::uint64_t extent_bytes) {
  Segment& segment = segments.back();
  segment.replay_from = segment.end = header.position + header.bytes;
  if (messages.count == 0) return;
  if (extents.empty() || extents.back().file != segment.file ||
      segment.end - extents.back().position > extent_bytes) {
    extents.push_back({segment.file, header.position, header.position - segment.start});
  }
  extents.back().bytes = segment.end - extents.back().position;
  extents.back().messages.add(messages);
}

std::span<const Extent> Catalog::from(MessageId id) const {
  return {std::ranges::partition_point(extents, [&](const Extent& one) { return one.messages.last_id < id; }),
          extents.end()};
}

bool Catalog::has(const Extent& extent) const {
  const std::span<const Extent> found = from(extent.messages.first_id);
  return !found.empty() && found[0].file == extent.file && found[0].position == extent.position;
}

void Catalog::remove(std::span<const FileId> files) {
  const auto is_removed = [&](const auto& part) { return std::ranges::binary_search(files, part.file); };
  std::erase_if(segments, is_removed);
  std::erase_if(extents, is_removed);
}

void Catalog::insert(FileId place, const Catalog& other) {
  segments.insert(std::ranges::find(segments, place, &Segment::file), other.segments.begin(),
                  other.segments.end());
  if (other.extents.empty()) return;
  const auto later = static_cast<std::ptrdiff_t>(from(other.extents[0].messages.first_id).size());
  extents.insert(extents.end() - later, other.extents.begin(), other.extents.end());
}

bool Catalog::is_sound() const {
  constexpr Position kFar = Position{1} << 62;
  if (segments.empty() || is_packed(segments.back().file)) return false;
  auto extent = extents.begin();
  MessageId last_id = 0;
  for (const Segment& segment : segments) {
    if (segment.start % kBlockBytes != 0 || segment.start > segment.replay_from ||
        segment.replay_from > segment.end || segment.end > kFar) {
      return false;
    }
    for (; extent != extents.end() && extent->file == segment.file; ++extent) {
      const MessageSummary& messages = extent->messages;
      if (messages.count == 0 || messages.first_id <= last_id || messages.last_id < messages.first_id ||
          extent->position < segment.start || extent->position >= segment.end ||
          extent->offset != extent->position - segment.start || extent->bytes == 0 ||
          extent->bytes > segment.end - extent->position) {
        return false;
      }
      last_id = messages.last_id;
    }
  }
  return extent == extents.end();
}

}  // namespace tuowei2::journal
