#include "core/id_queue.hpp"

namespace tuowei2::core {
namespace {

void append_gap(std::string& out, std::uint64_t gap) {
  for (; gap >= 0x80; gap >>= 7) out.push_back(static_cast<char>(gap | 0x80));
  out.push_back(static_cast<char>(gap));
}

}  // namespace

void IdQueue::insert(MessageId id) {
  if (!empty() && id > last_) {
    append_gap(gaps_, id - last_);
    last_ = id;
    ++size_;
    return;
  }
  std::vector<MessageId> earlier;
  for (; !empty() && head_ < id; pop()) earlier.push_back(head_);
  if (head_ != id) push_front(id);
  for (; !earlier.empty(); earlier.pop_back()) push_front(earlier.back());
}

void IdQueue::push_front(MessageId id) {
  if (empty()) {
    last_ = id;
  } else {
    std::string gap;
    append_gap(gap, head_ - id);
    if (offset_ < gap.size()) {
      const std::size_t room = gap.size() + gaps_.size() / 4;
      gaps_.insert(0, room, '\0');
      offset_ += room;
    }
    offset_ -= gap.size();
    gap.copy(gaps_.data() + offset_, gap.size());
  }
  head_ = id;
  ++size_;
}

void IdQueue::pop() {
  if (--size_ == 0) {
    head_ = 0;
    offset_ = 0;
    std::string{}.swap(gaps_);
    return;
  }
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(gaps_[offset_++]);
    head_ += std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  if (offset_ > 64 + gaps_.size() / 2) {
    gaps_.erase(0, offset_);
    offset_ = 0;
  }
}

}  // namespace tuowei2::core
