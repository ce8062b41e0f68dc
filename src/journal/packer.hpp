#pragma once

#include "journal/blocks.hpp"
#include "journal/catalog.hpp"

namespace tuowei2::journal {

/// Writes chosen records to a packed segment, blocking.
class Packer {
 public:
  Packer(Folder& folder, std::uint64_t identity, FileId file, std::uint64_t extent_bytes);

  void add(ByteView record);
  /// Ends the batch, and returns where it ended.
  Position end_batch();
  /// Makes the file and its name durable, and returns a catalog of that one segment.
  Catalog finish();

 private:
  void write_blocks();

  Folder& folder_;
  std::shared_ptr<File> file_;
  std::uint64_t extent_bytes_;
  BatchHeader header_;
  MessageSummary messages_;
  Catalog catalog_;
  ByteBuffer pending_;  // The stream from `written_` on.
  std::uint64_t written_ = 0;
  Blocks buffer_;
};

}  // namespace tuowei2::journal
