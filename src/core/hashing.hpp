#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/key_table.hpp"
#include "model/message_view.hpp"

namespace tuowei2::core {

inline std::uint64_t hash_text(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

inline KeyHash business_key(std::string_view key, std::uint64_t seed) { return hash_text(key, seed) | 1; }

/// What a message is ordered by: odd for a business key, and for a keyless message an even number of its own.
/// Two keys that collide are merely ordered as one.
inline KeyHash key_of(MessageView message, std::uint64_t seed) {
  return message.key().empty() ? own_key(message.id()) : business_key(message.key(), seed);
}

}  // namespace tuowei2::core
