// A checkpoint is the whole state at one position. It is kept in two copies, each overwritten in place and
// synced in turn: that needs no free space, and a power cut or a flipped bit leaves one of them whole.
#pragma once

#include <array>

#include "journal/blocks.hpp"
#include "journal/catalog.hpp"

namespace tuowei2::journal {

inline constexpr std::array<const char*, 2> kCheckpointNames = {"checkpoint-a", "checkpoint-b"};
inline constexpr std::uint32_t kCheckpointMagic = 0x4332'5754;  // "TW2C"

/// Followed by the segments, the extents, then the records.
struct CheckpointHeader {
  std::uint32_t magic = kCheckpointMagic;
  std::uint32_t crc = 0;    // Of all that follows it in the checkpoint.
  std::uint64_t bytes = 0;  // With this header.
  std::uint8_t version = kFormatVersion;
  std::uint8_t flags = 0;       // As a batch's.
  std::uint8_t first_copy = 0;  // The one that was written first.
  std::uint8_t unused[5] = {};
  std::uint64_t identity = 0;
  std::uint64_t sequence = 0;
  MessageId next_id = 0;
};
static_assert(sizeof(CheckpointHeader) == 48);

struct Checkpoint {
  std::uint64_t identity = 0;
  MessageId next_id = 1;
  std::uint8_t flags = 0;
  Catalog catalog;
  ByteBuffer records;

  /// Where the batches that it does not list begin.
  Cursor cursor() const;
  /// Where `records` lie in the file.
  std::uint64_t records_offset() const;
};

class CheckpointFiles {
 public:
  CheckpointFiles(Folder& folder, std::uint64_t headroom_bytes)
      : folder_{&folder}, headroom_bytes_{headroom_bytes} {}

  /// Nothing if neither copy is whole. Throws if it has another format version.
  std::optional<Checkpoint> read();
  /// After read(): the copies that are not whole.
  const std::vector<std::string>& broken() const { return broken_; }
  /// After read(): the copy that it chose.
  const char* name() const { return kCheckpointNames.at(anchor_); }

  /// Once this returns, no copy lists a file that `checkpoint` does not. If it throws, one may.
  void write(const Checkpoint& checkpoint);
  /// The same, by renaming, for when there may be no whole copy to fall back on.
  void create(const Checkpoint& checkpoint);

 private:
  Blocks encode_next(const Checkpoint& checkpoint);
  void write_copy(const std::string& name, const Blocks& image);

  Folder* folder_;
  std::uint64_t headroom_bytes_;
  std::uint64_t sequence_ = 0;
  std::size_t anchor_ = 1;  // A copy known to be durable. The other is overwritten first.
  std::vector<std::string> broken_;
};

}  // namespace tuowei2::journal
