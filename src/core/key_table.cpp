#include "core/key_table.hpp"

namespace tuowei2::core {

void KeyTable::grow() {
  // A bucket is then usually empty, and the branch predictable. In a large table memory matters more.
  const std::size_t buckets_per_entry = entries_.size() < 16384 ? 7 : 1;
  unused_ = entries_.size();
  entries_.emplace_back();
  if (entries_.size() * buckets_per_entry <= buckets_.size()) return;
  buckets_.assign(std::max<std::size_t>(64, 2 * buckets_.size()), 0);
  bucket_mask_ = buckets_.size() - 1;
  for (std::uint32_t place = 1; place < unused_; ++place) link(place);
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
