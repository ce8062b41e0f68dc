#include "journal/loaded_extent.hpp"

#include <algorithm>

namespace tuowei2::journal {

std::shared_ptr<File> LoadedExtent::open(Folder& folder) const {
  auto file = folder.open(name_of(extent_.file), Open::kRead);
  if (!file) throw_damage(folder, missing(extent_.file));
  return file;
}

Request LoadedExtent::request(std::shared_ptr<File> segment) const {
  const std::uint64_t from = block_floor(extent_.offset);
  return {Request::Kind::kRead, std::move(segment), from,
          buffer_->first(block_ceiling(extent_.offset + extent_.bytes) - from)};
}

void LoadedExtent::parse(const Folder& folder, std::uint64_t identity) {
  const Position end = extent_.position + extent_.bytes;
  const Source source = [&](Position position, std::size_t bytes) {
    if (position + bytes > end) return ByteView{};
    return ByteView{data() + (position - block_floor(extent_.position)), bytes};
  };
  offsets_.clear();
  offsets_.reserve(
      std::min<std::size_t>(extent_.messages.count, extent_.bytes / sizeof(layout::MessageHeader)));
  Cursor cursor{identity, extent_.file, extent_.position - extent_.offset, extent_.position,
                extent_.messages.first_id};
  MessageIndex index{data(), offsets_};
  while (cursor.end < end) {
    const auto batch = batch_after(source, cursor, &index);
    if (!batch) throw_damage(folder, {name_of(extent_.file), cursor.end - cursor.start});
    cursor.pass(*batch);
  }
  if (offsets_.empty()) throw_damage(folder, {name_of(extent_.file), extent_.offset});
}

void LoadedExtent::load(Folder& folder, std::uint64_t identity) {
  const Request read = request(open(folder));
  if (read.file->size() < extent_.offset + extent_.bytes) {
    throw_damage(folder, {name_of(extent_.file), read.file->size(), "the file is cut short"});
  }
  read.file->read(read.offset, read.bytes);
  parse(folder, identity);
}

const layout::MessageHeader* LoadedExtent::at_or_after(MessageId id) const {
  const std::uint64_t guess = id - extent_.messages.first_id;
  if (guess < offsets_.size() && message_at(offsets_[guess]).id == id) return &message_at(offsets_[guess]);
  const auto found = std::ranges::partition_point(
      offsets_, [&](std::uint32_t offset) { return message_at(offset).id < id; });
  return found == offsets_.end() ? nullptr : &message_at(*found);
}

}  // namespace tuowei2::journal
