// The little that the journal knows about the records that it stores.
#pragma once

#include "model/types.hpp"
#include "shm_layout/message.hpp"

namespace tuowei2 {

enum class RecordKind : std::uint8_t {
  kMessage = 1,  // A MessageHeader overlays the RecordHeader.
  kChange = 2,   // An encoded Change follows.
};

struct RecordHeader {
  std::uint32_t record_bytes;  // With this header; a multiple of 8.
  RecordKind kind;
  std::uint8_t unused[3];
};
static_assert(sizeof(RecordHeader) == 8);
static_assert(offsetof(RecordHeader, kind) == offsetof(layout::MessageHeader, record_kind));

/// No kChange record is larger.
inline constexpr std::size_t kMaxChangeBytes = std::size_t{512} << 10;

/// The answer to asking the journal for a message.
struct Lookup {
  const layout::MessageHeader* message = nullptr;  // Valid until the next call to the journal.
  MessageId skip_to = 0;  // If the journal has no such message: the next id that it may have.

  bool is_loading() const { return message == nullptr && skip_to == 0; }
};

}  // namespace tuowei2
