#pragma once

#include "shm-dump/dump.hpp"

namespace tuowei2::dump {

enum class Traffic : std::uint8_t { kSends, kReceipts, kDeliveries, kResults };

/// Nothing if `body`, an 8-aligned private copy, is no frame of that kind on such a ring.
std::optional<Record> decode_frame(Traffic traffic, std::uint32_t kind, ByteView body, const Detail& detail);

}  // namespace tuowei2::dump
