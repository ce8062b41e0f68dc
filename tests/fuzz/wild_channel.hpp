// A channel whose other side writes whatever the fuzzer says.
#pragma once

#include <sys/mman.h>

#include "fuzz/input.hpp"
#include "journal/blocks.hpp"
#include "model/check.hpp"
#include "shm_layout/channel.hpp"
#include "shm_layout/message.hpp"

namespace tuowei2::fuzz {

inline constexpr std::size_t kMaxPayloadBytes = 70'000;

template <class Fixed>
std::string bytes_of(const Fixed& fixed) {
  return {reinterpret_cast<const char*>(&fixed), sizeof fixed};
}

/// A well-formed message, though its event may be no valid one.
inline std::string draw_message(Input& input) {
  const std::string_view event = input.below(8) == 7 ? input.text() : "e.one";
  const std::string_view key = input.take(input.below(2));
  const std::string_view dedup_id = input.take(input.below(4) / 3);
  const std::string_view headers = input.below(8) == 7 ? input.text() : "";
  const std::string payload(input.below(64) == 63 ? kMaxPayloadBytes - 1 + input.below(3) : input.below(32),
                            'p');
  const layout::MessageHeader header{
      .flags = static_cast<std::uint8_t>(input.below(16) | layout::kBinaryTrace),
      .trace_bytes = 16,
      .dedup_bytes = static_cast<std::uint8_t>(dedup_id.size()),
      .id = input.below(8),
      .payload_bytes = static_cast<std::uint32_t>(payload.size()),
      .headers_bytes = static_cast<std::uint16_t>(headers.size()),
      .event_bytes = static_cast<std::uint8_t>(event.size()),
      .key_bytes = static_cast<std::uint8_t>(key.size())};
  return (bytes_of(header) + payload)
      .append(event)
      .append(key)
      .append(16, 't')
      .append(dedup_id)
      .append(headers);
}

class WildChannel {
 public:
  enum class Ring : std::uint8_t { kUp, kDown };

  /// The fuzzer writes `ring`.
  WildChannel(layout::ChannelKind kind, Ring ring) : shape{kind, kMaxPayloadBytes} {
    // A sanitizer does not watch the edges of a mapping.
    for (std::byte* guard : {memory_.data(), base() + shape.total_bytes()}) {
      invariant(::mprotect(guard, layout::kPageBytes, PROT_NONE) == 0, "a page can be protected");
    }
    writer_ = layout::RingWriter{ring == Ring::kUp ? shape.up(base()) : shape.down(base())};
  }

  std::byte* base() const { return memory_.data() + layout::kPageBytes; }
  layout::ChannelHeader& header() const { return layout::ChannelShape::header(base()); }
  std::uint64_t position() const { return writer_.position(); }

  /// Publishes the frame, perhaps with its header, its spill reference or its fixed part changed.
  void write(Input& input, std::uint32_t kind, std::string_view body) {
    const std::uint64_t start = writer_.position();
    std::byte* to = writer_.claim(kind, body.size());
    if (to == nullptr) return;
    std::ranges::copy(as_byte_view(body), to);
    input.disturb({writer_.memory().at(start), std::min<std::size_t>(writer_.position() - start, 64)});
    writer_.publish();
  }

  /// Overwrites a cursor, or any byte of the header or of the board's start.
  void scribble(Input& input) const {
    layout::RingCursors& cursors = input.below(2) == 0 ? header().up : header().down;
    std::uint64_t& cursor = input.below(2) == 0 ? cursors.written_bytes : cursors.released_bytes;
    cursor = input.near(cursor + 8 * input.below(4));
    input.disturb({base(), sizeof header()});
    input.disturb({base() + layout::kPageBytes, 64});
  }

  const layout::ChannelShape shape;

 private:
  journal::Blocks memory_{shape.total_bytes() + 2 * layout::kPageBytes};
  layout::RingWriter writer_;
};

}  // namespace tuowei2::fuzz
