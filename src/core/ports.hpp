// All that the core can do to the world. It makes no system call and reads no clock.
#pragma once

#include <string>
#include <unordered_set>

#include "model/message_view.hpp"
#include "model/record_header.hpp"
#include "shm_layout/instance_frames.hpp"
#include "shm_layout/sender_frames.hpp"
#include "shm_layout/staging.hpp"

namespace tuowei2 {
class IdSet;
}

namespace tuowei2::core {

/// The journal.
class Store {
 public:
  virtual ~Store() = default;
  virtual void append(ByteView record) = 0;
  /// Never waits for the disk.
  virtual Lookup find(MessageId id) = 0;
  /// Finds the first of `ids` for as long as that takes no work, and returns how many. Earlier answers stay
  /// valid.
  virtual std::size_t find_at_hand(std::span<const MessageId> ids, const layout::MessageHeader** found) = 0;
  /// Waits for the disk, so it is for rare paths.
  virtual Lookup fetch(MessageId id) = 0;
  virtual MessageId next_id() const = 0;
  /// No message before this one is as new as `time`.
  virtual MessageId first_id_near(WallTime time) = 0;
};

/// The way to one instance.
class InstancePort {
 public:
  virtual ~InstancePort() = default;
  /// Returns the frame for the caller to fill at once, and only write. Null while its ring is full.
  [[gnu::always_inline]] layout::DeliverFrame* deliver(MessageView message) {
    const ByteView bytes = message.bytes();
    const std::size_t body_bytes = sizeof(layout::DeliverFrame) + bytes.size();
    std::byte* body = room_.claim(layout::kDeliver, body_bytes);
    if (body == nullptr) [[unlikely]] {
      body = claim_delivery(body_bytes);
      if (body == nullptr) return nullptr;
    }
    std::memcpy(body + sizeof(layout::DeliverFrame), bytes.data(), bytes.size());
    return reinterpret_cast<layout::DeliverFrame*>(body);
  }
  /// False if deliver() would fail for ever, as the channel was made under a lower max-payload.
  virtual bool can_carry(MessageView /*message*/) const { return true; }
  /// False while its ring is full.
  virtual bool announce_dead_letter(MessageView message, std::uint32_t attempts, std::string_view reason) = 0;

  /// Stops deliveries from starting, and returns the epoch for later ones. The port then reads all results,
  /// and calls Group::finish_recall.
  virtual std::uint32_t revoke() = 0;
  virtual void set_concurrency(std::uint32_t concurrency) = 0;
  /// A serial of 0 clears the mark.
  virtual void mark_superseded(std::uint16_t ticket, std::uint32_t serial) = 0;
  virtual void mark_evicted() = 0;
  virtual std::uint32_t heartbeats() const = 0;
  /// The core has forgotten the instance: close its channel for good.
  virtual void dismiss(std::uint32_t code, std::string reason) = 0;

 protected:
  /// A delivery's body, when `room_` is too small. It may open more there.
  virtual std::byte* claim_delivery(std::size_t body_bytes) = 0;

  layout::StagedRoom room_;
};

enum class Step : std::uint8_t {
  // Of every message; reported only while Observer::follows_every_message.
  kReceived,
  kRouted,
  kDelivered,
  kAcked,
  // Always reported.
  kRetry,
  kTimeout,
  kSuperseded,
  kDead,
  kDropped,
  kUnrouted,
  kUnmatched,
  kLost,
  kRefused,  // It has no id.
};

struct Note {
  Step step;
  MessageId id;
  std::string_view group;
  std::string_view instance;
  std::string_view detail;
};

/// The log.
class Observer {
 public:
  virtual ~Observer() = default;
  /// May read the journal, which ends the life of any MessageView.
  virtual void note(const Note& note) = 0;
  virtual void inform(const std::string& line) = 0;
  virtual void warn(const std::string& line) = 0;
  virtual void report_error(const std::string& line) { warn(line); }

  bool follows_every_message = false;
};

/// Senders that wait for `handled`.
class Waiters {
 public:
  virtual ~Waiters() = default;
  /// The ledger already has the outcome.
  virtual void on_outcome(MessageId id, std::string_view group, layout::GroupOutcome outcome,
                          std::string_view text) = 0;
  /// The group is about to give up those of `ids` that are below `end`.
  virtual void on_abandon(std::string_view group, const IdSet& ids, MessageId end) = 0;

  /// Whether a sender waits for the message though its own flags may not say so, as one of a duplicate does.
  bool has_latecomer(MessageId id) const { return !awaited_late_.empty() && awaited_late_.contains(id); }

  bool has_latecomers() const { return !awaited_late_.empty(); }

 protected:
  std::unordered_set<MessageId> awaited_late_;
};

}  // namespace tuowei2::core
