#include "journal/scanner.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "journal/options.hpp"

namespace tuowei2::journal {

Scanner::Scanner(Folder& folder, const Cursor& cursor)
    : file_{folder.open(name_of(cursor.file), Open::kRead)},
      file_bytes_{file_ ? file_->size() : 0},
      cursor_{cursor} {}

std::optional<Batch> Scanner::next() {
  auto batch = batch_after(source_for(cursor_.start), cursor_);
  if (batch) cursor_.pass(*batch);
  return batch;
}

bool Scanner::search(Known known) {
  const std::uint64_t from = known == Known::kStart ? cursor_.end - cursor_.start : 0;
  for (std::uint64_t offset = layout::round_up(from, 8);; offset += 8) {
    offset = skip_to_magic(offset);
    const ByteView front = at_offset(offset, sizeof(BatchHeader));
    if (front.empty()) return false;
    const auto& header = *reinterpret_cast<const BatchHeader*>(front.data());
    if (header.magic != kBatchMagic || header.position < offset) continue;
    Cursor found = cursor_;
    if (known != Known::kStart) found.start = header.position - offset;
    if (known == Known::kNothing) found.identity = header.identity;
    found.end = found.start + offset;
    if (found.start % kBlockBytes == 0 && found.end >= cursor_.end &&
        batch_at(source_for(found.start), found, found.end)) {
      cursor_ = found;
      return true;
    }
  }
}

// Goes no further than the window, and is only there to pass over megabytes quickly.
std::uint64_t Scanner::skip_to_magic(std::uint64_t offset) const {
  if (offset < window_offset_) return offset;
  for (; offset + sizeof(BatchHeader) < window_offset_ + window_bytes_; offset += 8) {
    if (std::memcmp(buffer_.data() + (offset - window_offset_), &kBatchMagic, sizeof kBatchMagic) == 0) break;
  }
  return offset;
}

Source Scanner::source_for(Position start) {
  return [this, start](Position position, std::size_t bytes) { return at_offset(position - start, bytes); };
}

ByteView Scanner::at_offset(std::uint64_t offset, std::size_t bytes) {
  if (offset > file_bytes_ || bytes > file_bytes_ - offset) return {};
  if (offset < window_offset_ || offset + bytes > window_offset_ + window_bytes_) {
    // The window grows as reading goes on, so that a glance at a file stays cheap.
    const std::uint64_t usual = std::clamp(4 * window_bytes_, 16 * kKiB, 4 * kMiB);
    window_offset_ = block_floor(offset);
    const std::uint64_t end = std::min(std::max(offset + bytes, window_offset_ + usual), file_bytes_);
    window_bytes_ = block_ceiling(end) - window_offset_;
    if (buffer_.size() < window_bytes_) buffer_ = Blocks{window_bytes_};
    fill(window_offset_, buffer_.bytes().first(window_bytes_));
  }
  return {buffer_.data() + (offset - window_offset_), bytes};
}

// A block that the disk cannot read becomes zeros, which the batch that it belongs to then fails to match.
void Scanner::fill(std::uint64_t offset, std::span<std::byte> into) {
  std::size_t filled = 0;
  try {
    filled = file_->read(offset, into);
  } catch (const DiskError& failure) {
    if (failure.cause() != EIO) throw;
    for (; into.size() > kBlockBytes && filled < into.size(); filled += kBlockBytes) {
      fill(offset + filled, into.subspan(filled, kBlockBytes));
    }
  }
  std::ranges::fill(into.subspan(filled), std::byte{0});
}

}  // namespace tuowei2::journal
