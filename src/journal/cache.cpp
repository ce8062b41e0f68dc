#include "journal/cache.hpp"

#include <cerrno>

namespace tuowei2::journal {
namespace {

constexpr std::uint64_t kBudgetExtents = 124;  // 32 MiB at most, with their spare blocks.
constexpr std::uint64_t kReadAheadExtents = 48;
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
      budget_bytes_{kBudgetExtents * LoadedExtent::buffer_bytes({}, sizes.extent)} {}

Lookup Cache::find(MessageId id, Wait wait) {
  const std::span<const Extent> from = catalog_.from(id);
  if (from.empty()) return {.skip_to = tail_.first_id()};
  const Extent& extent = from[0];
  if (extent.messages.first_id > id) return {.skip_to = std::min(extent.messages.first_id, tail_.first_id())};

  Entry* entry = entry_for(extent);
  if (entry != nullptr && entry->is_ready && entry->loaded.extent().bytes < durable_bytes(extent, tail_) &&
      entry->loaded.at_or_after(id) == nullptr) {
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
  note_use(*entry, from);
  const layout::MessageHeader* message = entry->loaded.at_or_after(id);
  if (message == nullptr) return {.skip_to = std::min(extent.messages.last_id + 1, tail_.first_id())};
  if (message->id != id) return {.skip_to = std::min(message->id, tail_.first_id())};
  return {.message = message};
}

void Cache::note_use(Entry& entry, std::span<const Extent> from) {
  entry.used = now_;
  const State before = std::exchange(entry.state, State::kInUse);
  if (before >= State::kAhead) {
    has_new_room_ = true;
    entry.state = State::kWanted;  // Reading ahead must not evict it.
    read_ahead(from);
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

// Only for a reader that came from the extent before: a single lookup costs a single read.
void Cache::read_ahead(std::span<const Extent> from) {
  Entry* previous = from.data() == catalog_.extents.data() ? nullptr : entry_for(*(from.data() - 1));
  if (previous == nullptr || previous->state > State::kInUse) return;
  previous->state = State::kPassed;
  // Each reader gets its share of the cache, or they would evict what was read for the others.
  const std::uint64_t readers = std::ranges::count_if(entries_, [&](const auto& one) {
    const Entry& entry = *one.second;
    return entry.state == State::kWanted || (entry.state == State::kInUse && entry.used + kLeftAlone >= now_);
  });
  const std::uint64_t depth = std::min(kReadAheadExtents, kBudgetExtents / 2 / readers);
  std::uint64_t ahead_bytes = 0;
  for (const Extent& extent : from.subspan(1)) {
    if (ahead_bytes >= depth * extent_bytes_ || extent.messages.first_id >= tail_.first_id()) return;
    if (entry_for(extent) == nullptr && admit(extent, State::kAhead, Wait::kNo) == nullptr) return;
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
  const std::uint64_t bytes = LoadedExtent::buffer_bytes(readable, extent_bytes_);

  Blocks buffer;
  if (const auto old = entries_.find(extent.messages.first_id); old != entries_.end()) buffer = evict(old);
  while (bytes_ + bytes > budget_bytes_) {
    const auto victim = victim_for(state);
    if (victim != entries_.end()) {
      buffer = evict(victim);
    } else if (wait == Wait::kYes || (state == State::kWanted && bytes_ <= budget_bytes_ / 2)) {
      break;  // One huge message may exceed the budget.
    } else {
      return nullptr;
    }
  }
  const auto entry =
      std::make_shared<Entry>(Entry{{readable, std::move(buffer), extent_bytes_}, bytes, state, now_});
  if (wait == Wait::kYes) {
    entry->loaded.load(disk_.folder(), identity_);
    entry->is_ready = true;
  } else {
    start_read(entry);
  }
  bytes_ += bytes;
  return (entries_[extent.messages.first_id] = entry).get();
}

Cache::Entries::iterator Cache::victim_for(State state) {
  auto victim = entries_.end();
  for (auto next = entries_.begin(); next != entries_.end(); ++next) {
    const Entry& entry = *next->second;
    if (!entry.is_ready || entry.state == State::kWanted) continue;
    const bool is_spent = entry.state == State::kPassed || entry.used + kLeftAlone < now_;
    if (state == State::kAhead && !is_spent) continue;
    const auto rank = [](const Entry& one) { return std::pair{one.state != State::kPassed, one.used}; };
    if (victim == entries_.end() || rank(entry) < rank(*victim->second)) victim = next;
  }
  return victim;
}

Blocks Cache::evict(Entries::iterator entry) {
  const std::shared_ptr<Entry> evicted = std::move(entry->second);
  entries_.erase(entry);
  bytes_ -= evicted->bytes;
  if (evicted->loaded.data() == recent_data_) forget_recent();
  return evicted->is_ready ? evicted->loaded.take_buffer() : Blocks{};
}

void Cache::start_read(const std::shared_ptr<Entry>& entry) {
  Request request = entry->loaded.request(disk_.folder());
  request.done = [this, entry, wanted = std::ssize(request.bytes)](std::int64_t result) {
    const Extent& extent = entry->loaded.extent();
    const auto found = entries_.find(extent.messages.first_id);
    if (found == entries_.end() || found->second != entry) return;
    try {
      // Its segment may have been compacted away and recycled meanwhile.
      if (!catalog_.has(extent)) return void(evict(found));
      if (result == wanted) {
        entry->loaded.parse(disk_.folder(), identity_);
      } else {
        entry->loaded.load(disk_.folder(), identity_);  // Completes a short read, or names the failure.
      }
    } catch (const Error&) {
      evict(found);
      throw;
    }
    entry->is_ready = true;
    entry->used = now_;
  };
  disk_.start(std::move(request));
}

bool Cache::pump(Instant now) {
  now_ = now;
  if (!entries_.empty() && now >= sweep_at_) {
    sweep_at_ = now + kCacheLife;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto at = next++;
      Entry& entry = *at->second;
      if (!recent_offsets_.empty() && entry.loaded.data() == recent_data_) entry.used = now;
      if (entry.is_ready && entry.used + kCacheLife <= now) evict(at);
    }
    forget_recent();
    has_new_room_ = true;
  }
  return std::exchange(has_new_room_, false) && std::exchange(turned_away_, false);
}

Instant Cache::next_deadline() const {
  if (has_new_room_ && turned_away_) return Instant{};
  return entries_.empty() ? kNever : sweep_at_;
}

}  // namespace tuowei2::journal
