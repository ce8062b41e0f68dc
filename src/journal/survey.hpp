// A whole journal as the offline tools see it: read from its first byte, and never stopped by damage.
#pragma once

#include "journal/checkpoint.hpp"
#include "journal/inspect.hpp"
#include "journal/walk.hpp"

namespace tuowei2::journal {

class Survey {
 public:
  struct Place {
    Position start = 0;  // Of the batch's segment.
    bool in_tail = false;
    bool is_replayed = false;  // The checkpoint does not cover it.
  };
  using BatchVisitor = std::function<void(const Batch&, const Place&)>;

  explicit Survey(Folder& folder);

  /// If neither copy is whole, one with no records that lists whatever segments are readable.
  const Checkpoint& checkpoint() const { return checkpoint_; }
  CheckpointFiles& files() { return files_; }

  Report walk(const BatchVisitor& visit, const Progress& progress);
  /// After walk(): beyond every position and id that the journal is known to have used.
  const Cursor& end() const { return end_; }

 private:
  void copy_tail();

  Folder& folder_;
  CheckpointFiles files_;
  Checkpoint checkpoint_;
  std::vector<Damage> checkpoint_damage_;
  Blocks tail_copy_;
  std::optional<TailContents> tail_;
  Cursor end_;
};

}  // namespace tuowei2::journal
