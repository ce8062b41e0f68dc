// What travels on an instance's channel. The supervisor hands deliveries over ahead of their turn. Each holds
// a ticket, a small number that is reused, and names the ticket of its key's previous delivery. The client
// starts it once that one has acked, and silently discards it if that one did anything else.
//
// order[start]: the client publishes kStart, then reads `epoch`; if that has moved, it publishes kHandBack
// instead of running the handler. The supervisor raises `epoch`, then reads the ring, and takes back all that
// has no kStart. All four steps are seq_cst, or one message could start on two instances.
#pragma once

#include <bit>

#include "shm_layout/channel.hpp"
#include "shm_layout/message.hpp"

namespace tuowei2::layout {

inline constexpr std::uint32_t kMaxTickets = kBoardBytes / sizeof(std::uint32_t);
inline constexpr std::uint16_t kNoTicket = 0xffff;

enum InstanceFrame : std::uint32_t {
  kDeliver = 1,  // Down: DeliverFrame, then the message.
  kDeadLetter,   // Down: DeadLetterFrame, the message, then the reason.
  kStart,        // Up: Attempt.
  kHandBack,     // Up: Attempt. It was started, but its handler never ran.
  kAck,          // Up: Attempt, then the reply.
  kRetry,        // Up: TimedAttempt, then the reason. A negative time asks for the group's backoff.
  kFatal,        // Up: Attempt, then the reason.
  kExtend,       // Up: TimedAttempt. The ack window now ends this long from now.
  kRunning,      // Up: Attempt. Tells the next supervisor of a handler that is still running.
  kLeaving,      // Up: empty. The instance will start nothing more.
};

enum DeliveryFlag : std::uint32_t {
  kAlone = 1,  // No other handler may run in the client meanwhile.
  kRedriven = 2,
};

struct DeliverFrame {
  std::uint16_t ticket;
  std::uint16_t after;   // A ticket, or kNoTicket.
  std::uint32_t serial;  // Tells this use of the ticket from others. Never 0.
  std::uint32_t epoch;
  std::uint32_t retry_count : 24;
  std::uint32_t flags : 8;
};

struct DeadLetterFrame {
  std::uint64_t attempts;
};

/// Echoes a delivery. The id and the retry count let a supervisor that never made it take it over.
struct Attempt {
  std::uint64_t id;
  std::uint32_t serial;
  std::uint16_t ticket;
  std::uint16_t retry_count;  // Its low 16 bits.
};

/// A whole frame with nothing but an Attempt, as nearly all that go up are.
struct BareFrame {
  FrameHeader header;
  Attempt attempt;

  // Its writer could still change it, so each of these reads it once.
  bool is(InstanceFrame kind) const {
    return std::bit_cast<std::uint64_t>(read_once(header)) ==
           std::bit_cast<std::uint64_t>(FrameHeader{sizeof(BareFrame), kind});
  }
  /// Only what names a flight.
  Attempt echo() const { return {.serial = read_once(attempt.serial), .ticket = read_once(attempt.ticket)}; }
  bool echoes(const Attempt& other) const {
    return read_once(attempt.serial) == other.serial && read_once(attempt.ticket) == other.ticket;
  }
};

struct TimedAttempt {
  Attempt attempt;
  std::int64_t time_ns;
};

static_assert(sizeof(DeliverFrame) == 16 && sizeof(DeadLetterFrame) == 8 && sizeof(Attempt) == 16 &&
              sizeof(BareFrame) == 24 && sizeof(TimedAttempt) == 24);

/// Written by the supervisor: for each ticket, the serial of its last superseded delivery.
struct SupersededBoard {
  std::uint32_t serials[kMaxTickets];
};

}  // namespace tuowei2::layout
