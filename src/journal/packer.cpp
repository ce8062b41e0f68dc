#include "journal/packer.hpp"

#include <algorithm>

namespace tuowei2::journal {

Packer::Packer(Folder& folder, std::uint64_t identity, FileId file, std::uint64_t extent_bytes)
    : folder_{folder}, extent_bytes_{extent_bytes}, header_{.identity = identity, .file = file} {
  folder.remove(name_of(file));
  file_ = folder.open(name_of(file), Open::kWrite);
  catalog_.segments.push_back({.file = file});
}

void Packer::add(ByteView record) {
  if (header_.bytes + record.size() > extent_bytes_) end_batch();
  if (header_.bytes == 0) {
    header_.bytes = sizeof header_;
    pending_.resize(pending_.size() + sizeof header_);
  }
  pending_.insert(pending_.end(), record.begin(), record.end());
  header_.bytes += record.size();
  if (const layout::MessageHeader* message = as_message(record)) {
    messages_.add(*message);
    header_.next_id = message->id + 1;
  }
}

Position Packer::end_batch() {
  if (header_.bytes == 0) return header_.position;
  seal_batch(pending_.data() + (header_.position - written_), header_);
  catalog_.note(header_, std::exchange(messages_, {}), extent_bytes_);
  header_.position += std::exchange(header_.bytes, 0);
  if (pending_.size() >= 4 * extent_bytes_) write_blocks();
  return header_.position;
}

void Packer::write_blocks() {
  const std::size_t bytes = block_floor(pending_.size());
  if (buffer_.size() < bytes) buffer_ = Blocks{bytes};
  std::copy_n(pending_.begin(), bytes, buffer_.data());
  file_->write(written_, buffer_.bytes().first(bytes));
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(bytes));
  written_ += bytes;
}

Catalog Packer::finish() {
  end_batch();
  pending_.resize(block_ceiling(pending_.size()));
  write_blocks();
  file_->sync();
  folder_.sync();
  catalog_.segments[0].file_bytes = written_;
  return std::move(catalog_);
}

}  // namespace tuowei2::journal
