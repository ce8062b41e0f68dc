// The supervisor's end of a channel, played by hand.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "client/bell.hpp"
#include "client/channel_end.hpp"
#include "model/codec.hpp"
#include "model/message_view.hpp"
#include "model/settings.hpp"
#include "os/mapping.hpp"
#include "os/socket.hpp"
#include "shm_layout/instance_frames.hpp"
#include "shm_layout/sender_frames.hpp"

namespace tuowei2::client::testing {

inline constexpr std::size_t kTestPayloadLimit = std::size_t{256} << 10;

/// A copy of a frame that came up.
struct Heard {
  std::uint32_t kind;
  ByteBuffer body;
  std::uint64_t end;

  template <class Fixed>
  Fixed fixed() const {
    return layout::Frame{kind, body, end}.fixed<Fixed>().value();
  }
  std::uint64_t id() const { return fixed<std::uint64_t>(); }
  std::string text_after(std::size_t bytes) const { return std::string{as_text(body).substr(bytes)}; }
  MessageView message() const { return MessageView{body.data()}; }
};

struct Handover {
  MessageId id;
  std::uint16_t ticket;
  std::uint16_t after = layout::kNoTicket;
  std::uint8_t flags = 0;
  std::string payload = "payload";
};

class FarEnd {
 public:
  explicit FarEnd(layout::ChannelKind kind)
      : shape_{kind, kTestPayloadLimit},
        memfd_{os::make_sealed_memory("test-channel", shape_.total_bytes())},
        mapping_{memfd_.get(), shape_.total_bytes(), os::Access::kReadWrite},
        up_{shape_.up(mapping_.data())},
        down_{shape_.down(mapping_.data())} {
    set_concurrency(1);
  }

  ChannelMemory memory() const { return {mapping_.data(), kTestPayloadLimit}; }
  layout::ChannelHeader& header() const { return layout::ChannelShape::header(mapping_.data()); }
  int memfd() const { return memfd_.get(); }
  void use_doorbell(os::Descriptor doorbell) { doorbell_ = std::move(doorbell); }

  /// All that is new in the up ring, which stays unreleased.
  std::vector<Heard> listen() {
    std::vector<Heard> heard;
    up_.refresh();
    while (const auto frame = up_.peek()) {
      heard.push_back({frame->kind, {frame->body.begin(), frame->body.end()}, frame->end});
      up_.pop(*frame);
    }
    EXPECT_FALSE(up_.damaged());
    return heard;
  }

  void release_unconfirmed() { set(header().up.released_bytes, up_.position()); }
  void release() {
    release_unconfirmed();
    set(header().confirmed_bytes, up_.position());
  }

  /// An instance's new frames, such as "start 1, ack 1".
  std::string story() {
    constexpr std::array kNames{"",    "",      "",      "start",  "hand-back",
                                "ack", "retry", "fatal", "extend", "running"};
    std::string told;
    for (const Heard& frame : listen()) {
      if (!told.empty()) told += ", ";
      told += frame.kind == layout::kLeaving ? "leaving"
                                             : kNames.at(frame.kind) + (' ' + std::to_string(frame.id()));
    }
    return told;
  }

  /// False while the down ring is full.
  template <class Fixed>
  bool say(std::uint32_t kind, const Fixed& fixed, std::string_view rest = {}) {
    std::byte* body = down_.claim(kind, sizeof fixed + rest.size());
    if (body == nullptr) return false;
    std::memcpy(body, &fixed, sizeof fixed);
    rest.copy(reinterpret_cast<char*>(body) + sizeof fixed, rest.size());
    down_.publish(std::memory_order_seq_cst);
    wake_client();
    return true;
  }

  /// Its serial is its id, its event "e" and its trace id "t".
  bool deliver(const Handover& one) {
    const layout::DeliverFrame frame{one.ticket, one.after, static_cast<std::uint32_t>(one.id),
                                     epoch_,     0,         one.flags};
    return say(layout::kDeliver, frame, message(one.id, one.payload));
  }

  void announce_dead(MessageId id, std::uint64_t attempts, const std::string& reason) {
    say(layout::kDeadLetter, layout::DeadLetterFrame{attempts}, message(id, "payload") + reason);
  }

  void raise_epoch() { set(header().epoch, ++epoch_); }
  void set_concurrency(std::uint32_t slots) { set(header().concurrency, slots); }
  void set_durable(MessageId id) { set(header().durable_id, id); }
  void evict() { set(header().evictions, layout::shared(header().evictions).load() + 1); }
  void supersede(std::uint16_t ticket, std::uint32_t serial) {
    set(layout::ChannelShape::board<layout::SupersededBoard>(mapping_.data()).serials[ticket], serial);
  }

  void block(const std::vector<Blockage>& blockages) {
    ByteBuffer bytes;
    codec::write(bytes, blockages);
    std::vector<std::uint64_t> words(bytes.size() / 8 + 1);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    auto& board = layout::ChannelShape::board<layout::BlockedBoard>(mapping_.data());
    const std::uint32_t changing = layout::shared(header().board_version).fetch_or(1) | 1;
    layout::shared(board.size_bytes).store(bytes.size());
    for (std::size_t i = 0; i < words.size(); ++i) layout::shared(board.words[i]).store(words[i]);
    set(header().board_version, changing + 1);
  }

  std::uint64_t unreleased_down_bytes() const { return down_.position() - down_.released(); }

 private:
  static std::string message(MessageId id, const std::string& payload) {
    const layout::MessageHeader fixed{.trace_bytes = 1,
                                      .id = id,
                                      .payload_bytes = static_cast<std::uint32_t>(payload.size()),
                                      .event_bytes = 1};
    return std::string{reinterpret_cast<const char*>(&fixed), sizeof fixed} + payload + "et";
  }

  template <class Word>
  void set(Word& word, Word value) {
    layout::shared(word).store(value);
    wake_client();
  }

  void wake_client() {
    const std::uint32_t waiting = layout::shared(header().client_waiting).exchange(0);
    if ((waiting & layout::kOnBell) != 0) ring_bell(header().bell);
    if ((waiting & layout::kOnDescriptor) != 0) os::ring_doorbell(doorbell_.get());
  }

  layout::ChannelShape shape_;
  os::Descriptor memfd_;
  os::Mapping mapping_;
  layout::RingReader up_;
  layout::RingWriter down_;
  os::Descriptor doorbell_;
  std::uint32_t epoch_ = 0;
};

/// The Error that `work` throws, or one with TUOWEI2_OK.
template <class Work>
Error error_of(Work work) {
  try {
    work();
  } catch (const Error& failure) {
    return failure;
  }
  return Error{TUOWEI2_OK, "nothing was thrown"};
}

}  // namespace tuowei2::client::testing
