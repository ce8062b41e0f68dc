// What a group knows of its keys. A key has an entry only while it has messages in flight or waiting.
#pragma once

#include <deque>
#include <queue>

#include "core/flat_map.hpp"
#include "core/id_queue.hpp"
#include "shm_layout/instance_frames.hpp"

namespace tuowei2::core {

/// A keyless message that waits is given an even key of its own.
inline bool is_business_key(KeyHash key) { return (key & 1) != 0; }

struct KeyState {
  std::uint16_t instance = 0;                     // The seat of the instance that has its flights.
  std::uint16_t last_ticket = layout::kNoTicket;  // Of the newest of them.
  std::uint32_t waiting = 0;                      // 0, or one more than its place in the pool.

  bool in_flight() const { return last_ticket != layout::kNoTicket; }
};

/// Messages that the cursor has passed but that could not be handed over.
struct Waiting {
  IdQueue ids;
  MessageId listed = 0;  // The head under which it is on a ReadyList, if it is.
};

/// Keys by some rank, lowest first. An entry may be stale, so it is checked when taken.
template <class Rank>
class KeyHeap {
 public:
  using Entry = std::pair<Rank, KeyHash>;

  void push(Rank rank, KeyHash key) { entries_.emplace(rank, key); }
  void pop() { entries_.pop(); }
  void clear() { entries_ = {}; }
  const Entry& top() const { return entries_.top(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries_;
};

/// Waiting keys that could go now, by their head's id, so that the journal is read in order.
using ReadyList = KeyHeap<MessageId>;

class KeyTable {
 public:
  using Map = FlatMap<KeyHash, KeyState>;

  /// References last until the next key is added.
  KeyState& operator[](KeyHash key) { return states_[key]; }
  Map::iterator find(KeyHash key) { return states_.find(key); }
  Map::iterator begin() { return states_.begin(); }
  Map::iterator end() { return states_.end(); }
  void erase(Map::iterator entry) { states_.erase(entry); }

  Waiting& waiting(const KeyState& state) { return pool_[state.waiting - 1]; }
  std::size_t waiting_keys() const { return pool_.size() - free_.size(); }

  void park(KeyState& state, MessageId id) {
    if (state.waiting == 0) {
      if (free_.empty()) {
        pool_.emplace_back();
        free_.push_back(pool_.size());
      }
      state.waiting = free_.back();
      free_.pop_back();
    }
    Waiting& parked = waiting(state);
    parked.ids.insert(id);
    if (parked.listed != parked.ids.head()) parked.listed = 0;
  }

  /// Takes the head off the key's waiting messages.
  void unpark(KeyState& state) {
    Waiting& parked = waiting(state);
    parked.ids.pop();
    parked.listed = 0;
    if (parked.ids.empty()) free_.push_back(std::exchange(state.waiting, 0));
  }

  void forget_waiting() {
    pool_.clear();
    free_.clear();
    erase_if(states_, [](const auto& entry) { return !entry.second.in_flight(); });
    for (auto& [key, state] : states_) state.waiting = 0;
  }

 private:
  Map states_;
  std::deque<Waiting> pool_;
  std::vector<std::uint32_t> free_;
};

}  // namespace tuowei2::core
