#pragma once

#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "model/types.hpp"
#include "shm_layout/message.hpp"

namespace tuowei2 {

using HeaderPair = std::pair<std::string_view, std::string_view>;

/// Reads a message in place. The bytes must be 8-aligned and outlive the view.
class MessageView {
 public:
  explicit MessageView(const layout::MessageHeader& header) : header_{&header} {}
  explicit MessageView(const std::byte* start)
      : header_{reinterpret_cast<const layout::MessageHeader*>(start)} {}

  /// Whether `bytes` start with a message whose lengths stay inside them.
  static bool fits(ByteView bytes) {
    return bytes.size() >= sizeof(layout::MessageHeader) && MessageView{bytes.data()}.size() <= bytes.size();
  }

  const layout::MessageHeader& header() const { return *header_; }
  MessageId id() const { return header_->id; }
  WallTime timestamp() const { return WallTime{Duration{header_->timestamp_ns}}; }
  bool has(layout::MessageFlag flag) const { return (header_->flags & flag) != 0; }
  std::size_t size() const { return layout::message_bytes(*header_); }
  ByteView bytes() const { return {reinterpret_cast<const std::byte*>(header_), size()}; }

  std::string_view payload() const {
    return {reinterpret_cast<const char*>(header_ + 1), header_->payload_bytes};
  }
  std::string_view event() const { return after(payload(), header_->event_bytes); }
  std::string_view key() const { return after(event(), header_->key_bytes); }
  std::string_view raw_trace_id() const { return after(key(), header_->trace_bytes); }
  std::string_view dedup_id() const { return after(raw_trace_id(), header_->dedup_bytes); }
  std::string_view raw_headers() const { return after(dedup_id(), header_->headers_bytes); }

  std::string trace_id() const;
  /// The same, in a string whose memory is used again.
  void copy_trace_id(std::string& text) const;
  /// Stops at a pair whose lengths are wrong.
  std::vector<HeaderPair> headers() const;

  /// Journal records only: the groups that it was routed to, padded with at most one 0.
  std::span<const GroupId> targets() const {
    const std::size_t offset = layout::round_up(size(), sizeof(GroupId));
    return {reinterpret_cast<const GroupId*>(bytes().data() + offset),
            (header_->record_bytes - offset) / sizeof(GroupId)};
  }

 private:
  static std::string_view after(std::string_view field, std::size_t size) {
    return {field.data() + field.size(), size};
  }

  const layout::MessageHeader* header_;
};

/// The size of a message's journal record.
constexpr std::size_t message_record_bytes(std::size_t message_bytes, std::size_t target_count) {
  return layout::round_up(layout::round_up(message_bytes, sizeof(GroupId)) + target_count * sizeof(GroupId),
                          8);
}

std::string to_hex(std::string_view bytes);

}  // namespace tuowei2
