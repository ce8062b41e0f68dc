// Marks messages, and checks them on arrival, at a cost of a few nanoseconds.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "shape.hpp"

namespace tuowei2::bench {

/// Starts a payload, whose last eight bytes are the complement of `number`. A shorter payload has neither.
struct Stamp {
  std::uint64_t number;  // From 1, for each sender.
  std::uint64_t key;
};
inline constexpr std::size_t kLeastStampedBytes = sizeof(Stamp) + sizeof(std::uint64_t);

inline void write_stamp(std::span<char> payload, Stamp stamp) {
  if (payload.size() < kLeastStampedBytes) return;
  const std::uint64_t end = ~stamp.number;
  std::memcpy(payload.data(), &stamp, sizeof stamp);
  std::memcpy(payload.data() + payload.size() - sizeof end, &end, sizeof end);
}

using KeyText = std::array<char, 8>;

/// One letter for each four bits.
inline KeyText key_text(std::uint32_t key) {
  std::uint64_t word = key;
  word = (word | word << 16) & 0x0000'ffff'0000'ffff;
  word = (word | word << 8) & 0x00ff'00ff'00ff'00ff;
  word = (word | word << 4) & 0x0f0f'0f0f'0f0f'0f0f;
  return std::bit_cast<KeyText>(word + 0x6161'6161'6161'6161);
}

inline std::uint32_t keys_per_sender(const Shape& shape) { return std::max(1U, shape.keys / shape.senders); }

/// Checks one group's payloads. Threads may share it, as long as no two have the same key.
class Inspector {
 public:
  explicit Inspector(const Shape& shape)
      : payload_bytes_{shape.payload_bytes},
        last_numbers_(shape.keys >= shape.count || shape.keys == 0 || shape.keys == kEveryKeyNew
                          ? 0
                          : std::size_t{keys_per_sender(shape)} * shape.senders),
        shares_{shape.events > 1 && last_numbers_.size() % shape.groups == 0 ? shape.groups : 1} {}

  /// The message's number, or 0 if it is damaged or out of order. An unstamped one is number 1.
  std::uint64_t inspect(std::string_view payload) {
    if (payload.size() != payload_bytes_) return 0;
    if (payload.size() < kLeastStampedBytes) return 1;
    Stamp stamp{};
    std::uint64_t end = 0;
    std::memcpy(&stamp, payload.data(), sizeof stamp);
    std::memcpy(&end, payload.data() + payload.size() - sizeof end, sizeof end);
    if (end != ~stamp.number) return 0;
    if (last_numbers_.empty()) return stamp.number;
    if (stamp.key >= last_numbers_.size()) return 0;
    return std::exchange(last_numbers_[place_of(stamp.key)], stamp.number) < stamp.number ? stamp.number : 0;
  }

 private:
  /// Where events share the keys out among the groups, one group's lie side by side.
  std::size_t place_of(std::uint32_t key) const {
    return shares_ == 1 ? key : key % shares_ * share_size_ + key / shares_;
  }

  std::size_t payload_bytes_;
  std::vector<std::uint64_t> last_numbers_;  // Empty where no key comes twice.
  std::uint32_t shares_;
  std::uint32_t share_size_ = last_numbers_.size() / shares_;
};

}  // namespace tuowei2::bench
