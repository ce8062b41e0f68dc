// Reads, checks and repairs a journal without its supervisor. Each throws Error if the folder holds none.
#pragma once

#include "journal/format.hpp"

namespace tuowei2::journal {

struct FoundRecord {
  ByteView bytes;            // 8-aligned, and valid during the call.
  std::string_view file;     // Its name in the folder.
  std::uint64_t offset = 0;  // For a record that is still in the tail, where it is going to be.
  /// It restates the state at the checkpoint, such as the groups' names, and is not a step of the history.
  bool in_checkpoint = false;
};

struct IdRange {
  static constexpr MessageId kOpen = ~MessageId{0};
  MessageId first = 0;
  MessageId last = 0;  // kOpen if the damage hides how many there were.

  bool operator==(const IdRange&) const = default;
};

struct Report {
  std::uint64_t segments = 0;
  std::uint64_t messages = 0;
  std::uint64_t changes = 0;
  MessageId first_id = 0;  // 0 if there is no message.
  MessageId last_id = 0;
  std::vector<Damage> damage;          // Empty if the journal is sound. A torn end is not damage.
  std::vector<IdRange> lost;           // Every message that the damage took is in one of these.
  std::vector<std::string> set_aside;  // repair() only: the damaged files' new names.
};

using RecordVisitor = std::function<void(const FoundRecord&)>;
using Progress = std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)>;

/// Visits the checkpoint's records, then every readable record in order, with the tail's. Changes nothing.
/// Beside a running supervisor it reads up to the moment of the call, and misses a segment that is dropped
/// or compacted before it gets there.
Report read_journal(const std::string& folder, const RecordVisitor& visit, const Progress& progress = {});
Report read_journal(Folder& folder, const RecordVisitor& visit, const Progress& progress = {});

inline Report verify_journal(const std::string& folder, const Progress& progress = {}) {
  return read_journal(folder, [](const FoundRecord&) {}, progress);
}

/// Rewrites each damaged segment with all of it that is readable, and keeps the original as `*.damaged`.
/// Leaves a sound journal alone, and is safe to interrupt. Throws if a supervisor is using the folder.
Report repair_journal(const std::string& folder, const Progress& progress = {});
Report repair_journal(Folder& folder, const Progress& progress = {});

}  // namespace tuowei2::journal
