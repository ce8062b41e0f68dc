#include "journal/cache.hpp"

#include <cerrno>

namespace tuowei2::journal {
namespace {

constexpr std::uint64_t kBudgetExtents = 126;    // 18 of the pool's slabs: 36 MiB at most.
constexpr std::uint64_t kReadAheadExtents = 64;  // For a lone reader.
constexpr std::ptrdiff_t kLongestStep = 3;
constexpr Duration kCacheLife = std::chrono::seconds{1};
constexpr Duration kLeftAlone = std::chrono::milliseconds{100};

std::uint64_t durable_bytes(const Extent& extent, const Tail& tail) {
  return is_packed(extent.file) ? extent.bytes : std::min(extent.bytes, tail.durable() - extent.position);
}

}  // namespace

Cache::Cache(Disk& disk, const Catalog& catalog, const Tail& tail, std::uint64_t identity, const Sizes& sizes)
    : disk_{disk},
      catalog_{catalog},
      tail_{tail},
      identity_{identity},
      extent_bytes_{sizes.extent},
      pool_{sizes.extent},
      budget_bytes_{kBudgetExtents * pool_.buffer_bytes(0)} {}

Lookup Cache::find(MessageId id, Wait wait) {
  const std::span<const Extent> from = catalog_.from(id);
  if (from.empty()) return {.skip_to = tail_.first_id()};
  const Extent& extent = from[0];
  if (extent.messages.first_id > id) return {.skip_to = std::min(extent.messages.first_id, tail_.first_id())};

  Entry* entry = entry_for(extent);
  if (entry != nullptr && entry->is_ready && entry->loaded.extent().bytes < durable_bytes(extent, tail_) &&
      checked(*entry).at_or_after(id) == nullptr) {
    entry = nullptr;  // The extent has grown since it was read.
  }
  if (entry == nullptr || (!entry->is_ready && wait == Wait::kYes)) {
    entry = admit(extent, State::kWanted, wait);
    turned_away_ |= entry == nullptr;
    if (entry == nullptr) return {};
  }
  if (!entry->is_ready) {
    entry->state = State::kWanted;
    return {};
  }
  const layout::MessageHeader* message = checked(*entry).at_or_after(id);
  note_use(*entry, from, wait);
  if (message == nullptr) return {.skip_to = std::min(extent.messages.last_id + 1, tail_.first_id())};
  if (message->id != id) return {.skip_to = std::min(message->id, tail_.first_id())};
  return {.message = message};
}

// Only on first use, so that the checksum leaves the bytes in the processor's cache for their reader.
const LoadedExtent& Cache::checked(Entry& entry) {
  if (entry.loaded.is_parsed()) return entry.loaded;
  try {
    entry.loaded.parse(disk_.folder(), identity_);
  } catch (const Error&) {
    evict(entries_.find(entry.loaded.extent().messages.first_id));
    throw;
  }
  return entry.loaded;
}

// A reader that wants few of the messages may step over an extent or two.
bool Cache::pass_entries_before(const Extent& extent) {
  const Extent& earliest = *(&extent - std::min(kLongestStep, &extent - catalog_.extents.data()));
  bool has_come_this_way = false;
  for (auto next = entries_.lower_bound(earliest.messages.first_id); next->first < extent.messages.first_id;
       ++next) {
    Entry& entry = *next->second;
    has_come_this_way = has_come_this_way || entry.state <= State::kInUse;
    if (!has_come_this_way || entry.state == State::kWanted) continue;
    entry.state = State::kPassed;
    entry.used = now_;
  }
  return has_come_this_way;
}

void Cache::note_use(Entry& entry, std::span<const Extent> from, Wait wait) {
  entry.used = now_;
  if (entry.state == State::kPassed) followed_at_ = now_;
  const bool is_in_order = pass_entries_before(from[0]);
  // Those who follow in another's wake leave no mark, so that together they count as one reader.
  if (entry.state >= State::kAhead) {
    has_new_room_ = true;
    entry.state = State::kWanted;  // Reading ahead must not evict it.
    // A single lookup costs a single read. One who blocks may not pump, so reads for it would only pile up.
    if (is_in_order && wait == Wait::kNo) read_ahead(from);
    entry.state = State::kInUse;
  }
  const LoadedExtent& loaded = entry.loaded;
  recent_first_id_ = loaded.extent().messages.first_id;
  recent_data_ = loaded.data();
  recent_offsets_ = loaded.offsets();
  const bool is_dense =
      loaded.message_at(recent_offsets_.back()).id - recent_first_id_ + 1 == recent_offsets_.size();
  if (!is_dense) forget_recent();
}

// Each reader gets its share of the cache, or they would evict what was read for the others. The hindmost get
// the most: they then catch up with those ahead, and from there on one read serves them all.
std::uint64_t Cache::read_ahead_depth(MessageId first_id) const {
  std::uint64_t readers = 0;
  std::uint64_t behind = 0;
  for (const auto& [id, entry] : entries_) {
    const bool is_read = entry->state == State::kInUse && entry->used + kLeftAlone >= now_;
    if (entry->state != State::kWanted && !is_read) continue;
    ++readers;
    behind += id < first_id ? 1 : 0;
  }
  if (readers == 1) return kReadAheadExtents;
  return std::max(kBudgetExtents / 4 / readers, kReadAheadExtents / 2 >> std::min<std::uint64_t>(behind, 8));
}

void Cache::read_ahead(std::span<const Extent> from) {
  // Several at a time, because starting reads costs much the same for one as for many.
  const auto is_nearly_read = [&](std::uint64_t depth) {
    return depth >= 4 && depth * 3 / 4 < from.size() && entry_for(from[depth * 3 / 4]) != nullptr &&
           entry_for(from[depth / 2]) != nullptr && entry_for(from[1]) != nullptr;
  };
  if (is_nearly_read(kReadAheadExtents)) return;
  const std::uint64_t depth = read_ahead_depth(from[0].messages.first_id);
  if (is_nearly_read(depth)) return;
  std::uint64_t ahead_bytes = 0;
  for (const Extent& extent : from.subspan(1)) {
    if (ahead_bytes >= depth * extent_bytes_) return;
    // The tail's oldest part may be gone when the reader gets there. Waiting for it then, while the tail
    // moves on again, would keep the reader on the disk for as long as a flood lasts.
    if (extent.messages.first_id >= tail_.first_id() && extent.position + extent.bytes > tail_.durable())
      return;
    if (entry_for(extent) == nullptr) {
      // New memory is slow to come by, and what a reader has passed is of use only to one who follows.
      if (depth == kReadAheadExtents && followed_at_ + kLeftAlone < now_) evict_one(Worth::kSpent);
      if (admit(extent, State::kAhead, Wait::kNo) == nullptr) return;
    }
    ahead_bytes += std::max(extent.bytes, extent_bytes_);
  }
}

Cache::Entry* Cache::entry_for(const Extent& extent) const {
  const auto found = entries_.find(extent.messages.first_id);
  const bool is_same = found != entries_.end() && found->second->loaded.extent().file == extent.file;
  return is_same ? found->second.get() : nullptr;
}

Cache::Entry* Cache::admit(const Extent& extent, State state, Wait wait) {
  Extent readable = extent;
  readable.bytes = durable_bytes(extent, tail_);
  const std::uint64_t bytes = pool_.buffer_bytes(readable.bytes);
  if (const auto old = entries_.find(extent.messages.first_id); old != entries_.end()) evict(old);
  while (bytes_ + bytes > budget_bytes_) {
    if (evict_one(state == State::kAhead ? Worth::kNeglected : Worth::kUseful)) continue;
    // One huge message may exceed the budget.
    if (wait == Wait::kYes || (state == State::kWanted && bytes_ <= budget_bytes_ / 2)) break;
    return nullptr;
  }
  const auto entry = std::make_shared<Entry>(Entry{{readable, pool_}, state, now_});
  if (wait == Wait::kYes) {
    entry->loaded.load(disk_.folder(), identity_);
    entry->is_ready = true;
  } else {
    queue_read(entry);
  }
  bytes_ += bytes;
  return (entries_[extent.messages.first_id] = entry).get();
}

Cache::Worth Cache::worth_of(const Entry& entry) const {
  if (!entry.is_ready || entry.state == State::kWanted) return Worth::kIndispensable;
  if (entry.state == State::kPassed) return entry.used < now_ ? Worth::kSpent : Worth::kJustPassed;
  return entry.used + kLeftAlone < now_ ? Worth::kNeglected : Worth::kUseful;
}

bool Cache::evict_one(Worth most) {
  const auto victim = std::ranges::min_element(entries_, {}, [&](const Entries::value_type& one) {
    return std::pair{worth_of(*one.second), one.second->used};
  });
  if (victim == entries_.end() || worth_of(*victim->second) > most) return false;
  evict(victim);
  return true;
}

void Cache::evict(Entries::iterator entry) {
  const LoadedExtent& loaded = entry->second->loaded;
  bytes_ -= loaded.buffer_bytes();
  if (loaded.data() == recent_data_) forget_recent();
  entries_.erase(entry);
}

void Cache::queue_read(const std::shared_ptr<Entry>& entry) {
  const FileId file = entry->loaded.extent().file;
  const bool is_open = !queued_.empty() && queued_file_ == file;
  Request request = entry->loaded.request(is_open ? queued_.back().file : entry->loaded.open(disk_.folder()));
  queued_file_ = file;
  request.done = [this, entry, wanted = std::ssize(request.bytes)](std::int64_t result) {
    const Extent& extent = entry->loaded.extent();
    const auto found = entries_.find(extent.messages.first_id);
    if (found == entries_.end() || found->second != entry) return;
    try {
      // Its segment may have been compacted away and recycled meanwhile.
      if (!catalog_.has(extent)) return evict(found);
      // Completes a short read, or names the failure.
      if (result != wanted) entry->loaded.load(disk_.folder(), identity_);
    } catch (const Error&) {
      evict(found);
      throw;
    }
    entry->is_ready = true;
    entry->used = now_;
  };
  queued_.push_back(std::move(request));
}

bool Cache::pump(Instant now) {
  now_ = std::max(now, now_ + Duration{1});
  if (!queued_.empty()) {
    read_at_ = now;
    disk_.start_all(std::exchange(queued_, {}));
  }
  if (holds_memory() && now >= sweep_at_) {
    sweep_at_ = now + kCacheLife;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto at = next++;
      Entry& entry = *at->second;
      if (!recent_offsets_.empty() && entry.loaded.data() == recent_data_) entry.used = now;
      if (entry.is_ready && entry.used + kCacheLife <= now) evict(at);
    }
    pool_.trim();
    forget_recent();
    has_new_room_ = true;
  }
  return std::exchange(has_new_room_, false) && std::exchange(turned_away_, false);
}

Instant Cache::next_deadline() const {
  if (!queued_.empty() || (has_new_room_ && turned_away_)) return Instant{};
  return holds_memory() ? sweep_at_ : kNever;
}

}  // namespace tuowei2::journal
