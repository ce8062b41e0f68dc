#include "core/key_table.hpp"

#include <bit>

namespace tuowei2::core {

void KeyTable::grow() {
  // A bucket is then usually empty, and the branch predictable. In a large table memory matters more.
  const std::size_t buckets_per_entry = places_.size() < 16384 ? 8 : 1;
  entries_.reserve(places_.size());
  entries_.resize(places_.size());
  if (entries_.size() * buckets_per_entry <= buckets_.size()) return;
  buckets_.assign(std::bit_ceil(entries_.size() * buckets_per_entry), 0);
  bucket_mask_ = buckets_.size() - 1;
  for_each([&](const KeyState& state) { link(place_of(state)); });
}

void KeyTable::forget_waiting() {
  parked_ = 0;
  pool_.clear();
  free_.clear();
  waiting_keys_ = 0;
  for_each([&](KeyState& state) {
    state.waiting = 0;
    if (!state.in_flight()) erase(state);
  });
}

}  // namespace tuowei2::core
