#pragma once

#include "journal/blocks.hpp"
#include "journal/format.hpp"

namespace tuowei2::journal {

/// Reads one segment's batches in order, blocking. A batch lasts until the next call.
class Scanner {
 public:
  /// Reads the file that `cursor` names, from where it stands.
  Scanner(Folder& folder, const Cursor& cursor);

  bool is_missing() const { return file_ == nullptr; }
  const Cursor& cursor() const { return cursor_; }

  /// The batch that directly follows the last.
  std::optional<Batch> next();

  enum class Known : std::uint8_t { kStart, kIdentity, kNothing };
  /// Moves to just before the next whole batch, across any damage, and learns from it what is not `known`.
  /// False if there is none.
  bool search(Known known);

 private:
  ByteView at_offset(std::uint64_t offset, std::size_t bytes);
  std::uint64_t skip_to_magic(std::uint64_t offset) const;
  Source source_for(Position start);
  void fill(std::uint64_t offset, std::span<std::byte> into);

  std::shared_ptr<File> file_;
  std::uint64_t file_bytes_;
  Cursor cursor_;
  Blocks buffer_;
  std::uint64_t window_offset_ = 0;
  std::uint64_t window_bytes_ = 0;
};

}  // namespace tuowei2::journal
