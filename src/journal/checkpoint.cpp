#include "journal/checkpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "model/codec.hpp"
#include "model/names.hpp"

namespace tuowei2::journal {
namespace {

constexpr std::size_t kCheckpointCrcFrom = offsetof(CheckpointHeader, bytes);

struct Copy {
  CheckpointHeader header;
  Checkpoint checkpoint;
};

std::optional<Copy> decode_copy(const CheckpointHeader& header, ByteView body) {
  Copy copy{header, {header.identity, header.next_id, header.flags}};
  try {
    copy.checkpoint.catalog = codec::read<Catalog>(body);
  } catch (const Error&) {
    return std::nullopt;
  }
  const Catalog& catalog = copy.checkpoint.catalog;
  if (header.first_copy > 1 || header.next_id == 0 || !catalog.is_sound() ||
      !catalog.from(header.next_id).empty() || !check_records(body)) {
    return std::nullopt;
  }
  copy.checkpoint.records.assign(body.begin(), body.end());
  return copy;
}

std::optional<Copy> read_copy(File& file) {
  Blocks image{kBlockBytes};
  CheckpointHeader header;
  file.read(0, image.bytes());
  std::memcpy(&header, image.data(), sizeof header);
  if (header.magic != kCheckpointMagic || header.bytes < sizeof header || header.bytes > file.size()) {
    return std::nullopt;
  }
  if (header.bytes > image.size()) {
    image = Blocks{header.bytes};
    file.read(0, image.bytes());
  }
  const ByteView whole = image.bytes().first(header.bytes);
  if (crc32c(whole.subspan(kCheckpointCrcFrom)) != header.crc) return std::nullopt;
  if (header.version != kFormatVersion) {
    throw Error{TUOWEI2_VERSION_MISMATCH,
                fmt::format("{} has journal format {}, but this program reads format {}: run the version of "
                            "tuowei2 that wrote it, or set another persist-dir",
                            printable(file.path()), header.version, kFormatVersion)};
  }
  return decode_copy(header, whole.subspan(sizeof header));
}

}  // namespace

Cursor Checkpoint::cursor() const {
  const Segment& last = catalog.segments.back();
  return {identity, last.file, last.start, last.end, next_id};
}

std::uint64_t Checkpoint::records_offset() const {
  return sizeof(CheckpointHeader) + 2 * sizeof(std::uint32_t) + std::span{catalog.segments}.size_bytes() +
         std::span{catalog.extents}.size_bytes();
}

std::optional<Checkpoint> CheckpointFiles::read() {
  std::array<std::optional<Copy>, 2> copies;
  broken_.clear();
  for (std::size_t index = 0; index < copies.size(); ++index) {
    try {
      if (const auto file = folder_->open(kCheckpointNames[index], Open::kRead))
        copies[index] = read_copy(*file);
    } catch (const DiskError& failure) {
      if (failure.cause() != EIO) throw;
    }
    if (copies[index]) {
      sequence_ = std::max(sequence_, copies[index]->header.sequence);
      anchor_ = index;
    } else {
      broken_.emplace_back(kCheckpointNames[index]);
    }
  }
  if (broken_.size() == copies.size()) return std::nullopt;
  if (broken_.empty()) {
    // The copy written last may be readable without being durable. The other always still has its segments.
    const CheckpointHeader& a = copies[0]->header;
    const CheckpointHeader& b = copies[1]->header;
    anchor_ = a.sequence == b.sequence ? a.first_copy : static_cast<std::size_t>(b.sequence < a.sequence);
  }
  return std::move(copies[anchor_]->checkpoint);
}

Blocks CheckpointFiles::encode_next(const Checkpoint& checkpoint) {
  ByteBuffer catalog;
  codec::write(catalog, checkpoint.catalog);
  const CheckpointHeader header{.bytes = checkpoint.records_offset() + checkpoint.records.size(),
                                .flags = checkpoint.flags,
                                .first_copy = static_cast<std::uint8_t>(1 - anchor_),
                                .identity = checkpoint.identity,
                                .sequence = ++sequence_,
                                .next_id = checkpoint.next_id};
  Blocks image{header.bytes};
  std::memcpy(image.data(), &header, sizeof header);
  std::ranges::copy(checkpoint.records, std::ranges::copy(catalog, image.data() + sizeof header).out);
  const std::uint32_t crc = crc32c(image.bytes().first(header.bytes).subspan(kCheckpointCrcFrom));
  std::memcpy(image.data() + offsetof(CheckpointHeader, crc), &crc, sizeof crc);
  return image;
}

void CheckpointFiles::write_copy(const std::string& name, const Blocks& image) {
  const auto file = folder_->open(name, Open::kWrite);
  // Room to grow is taken while there is some, for the checkpoints that must free a full disk.
  if (file->size() < image.size() + image.size() / 2 + headroom_bytes_ / 2) {
    try {
      file->allocate(block_ceiling(2 * image.size() + headroom_bytes_));
    } catch (const DiskError&) {
      if (file->size() < image.size()) throw;
    }
  }
  file->write(0, image.bytes());
  file->sync();
}

void CheckpointFiles::write(const Checkpoint& checkpoint) {
  const Blocks image = encode_next(checkpoint);
  const std::size_t first = 1 - anchor_;
  write_copy(kCheckpointNames[first], image);
  if (!broken_.empty()) folder_->sync();  // That copy may have been missing.
  broken_.clear();
  anchor_ = first;
  write_copy(kCheckpointNames[1 - first], image);
}

void CheckpointFiles::create(const Checkpoint& checkpoint) {
  const Blocks image = encode_next(checkpoint);
  anchor_ = 1 - anchor_;
  for (const std::size_t index : {anchor_, 1 - anchor_}) {
    write_copy("checkpoint.new", image);
    folder_->rename("checkpoint.new", kCheckpointNames[index]);
    folder_->sync();
  }
  broken_.clear();
}

}  // namespace tuowei2::journal
