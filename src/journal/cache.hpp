// Finds the messages that have left the tail, through a bounded cache of extents.
#pragma once

#include <map>

#include "journal/loaded_extent.hpp"
#include "journal/tail.hpp"

namespace tuowei2::journal {

class Cache {
 public:
  enum class Wait : std::uint8_t { kNo, kYes };

  Cache(Disk& disk, const Catalog& catalog, const Tail& tail, std::uint64_t identity, const Sizes& sizes);

  /// Null unless `id` is in the extent that was last used.
  const layout::MessageHeader* find_recent(MessageId id) const {
    if (id - recent_first_id_ >= recent_offsets_.size()) return nullptr;
    return reinterpret_cast<const layout::MessageHeader*>(recent_data_ +
                                                          recent_offsets_[id - recent_first_id_]);
  }
  /// For ids below the tail's first.
  Lookup find(MessageId id, Wait wait);

  /// True if a reader that found no room should ask again.
  bool pump(Instant now);
  Instant next_deadline() const;
  /// Call when the catalog has lost segments.
  void forget_recent() { recent_offsets_ = {}; }
  std::uint64_t bytes() const { return bytes_; }
  /// When it last started reads.
  Instant read_at() const { return read_at_; }

 private:
  enum class State : std::uint8_t {
    kPassed,  // A reader has gone on to the next extent.
    kInUse,
    kAhead,   // Read before anyone asked.
    kWanted,  // Asked for and not yet served.
  };
  /// In the order in which entries make way for others.
  enum class Worth : std::uint8_t {
    kSpent,
    kNeglected,   // Its reader has paused.
    kJustPassed,  // In this turn. Readers that travel together go one after another, so some may be yet to
                  // come.
    kUseful,
    kIndispensable,  // Or some reader might never progress.
  };
  struct Entry {
    LoadedExtent loaded;
    State state;
    Instant used;
    bool is_ready = false;
  };
  using Entries = std::map<MessageId, std::shared_ptr<Entry>>;  // By the extent's first id.

  bool holds_memory() const { return !entries_.empty() || !pool_.empty(); }
  Entry* entry_for(const Extent& extent) const;
  Entry* admit(const Extent& extent, State state, Wait wait);
  Worth worth_of(const Entry& entry) const;
  /// Evicts the entry that is worth least, unless that is more than `most`.
  bool evict_one(Worth most);
  void evict(Entries::iterator entry);
  void queue_read(const std::shared_ptr<Entry>& entry);

  std::uint64_t read_ahead_depth(MessageId first_id) const;
  void read_ahead(std::span<const Extent> from);
  const LoadedExtent& checked(Entry& entry);
  /// True if a reader has lately been just before `extent`, which is in the catalog and has an entry.
  bool pass_entries_before(const Extent& extent);
  void note_use(Entry& entry, std::span<const Extent> from, Wait wait);

  MessageId recent_first_id_ = 0;
  std::span<const std::uint32_t> recent_offsets_;
  const std::byte* recent_data_ = nullptr;

  Disk& disk_;
  const Catalog& catalog_;
  const Tail& tail_;
  std::uint64_t identity_;
  std::uint64_t extent_bytes_;
  BufferPool pool_;
  std::uint64_t budget_bytes_;
  Entries entries_;
  std::vector<Request> queued_;  // They start together, in the next pump().
  FileId queued_file_ = 0;       // Of the last of them.
  std::uint64_t bytes_ = 0;
  Instant now_{};  // Rises with every pump, so that it also tells the turns apart.
  Instant read_at_{};
  Instant followed_at_{};
  Instant sweep_at_{};
  bool turned_away_ = false;
  bool has_new_room_ = false;
};

}  // namespace tuowei2::journal
