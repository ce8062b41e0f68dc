// What travels on a sender's channel. The up ring is the outbox: a send stays in it until it is stored.
// A send is known by the position at which its frame ends.
#pragma once

#include "shm_layout/channel.hpp"
#include "shm_layout/message.hpp"

namespace tuowei2::layout {

enum SenderFrame : std::uint32_t {
  kSend = 1,  // Up: a message.
  kAwait,     // Up: AwaitFrame.
  kStored,    // Down: StoredFrame, for each send with kWantsReceipt. A duplicate's adds the first's trace id.
  kRefused,   // Down: RefusedFrame, then the reason. For any send.
  kOutcome,   // Down: OutcomeFrame, then the group's name, then the reply or the reason.
  kSettled,   // Down: SettledFrame.
};

/// After a reconnect, asks again for the outcomes of a stored message. A group's outcome may then come twice.
struct AwaitFrame {
  std::uint64_t id;
};

struct StoredFrame {
  std::uint64_t send_position;
  std::uint64_t id;
  std::uint32_t target_count;
  std::uint32_t live_count;
  std::uint32_t duplicate;  // 1 if `id` is that of an earlier send with the same dedup id.
  std::uint32_t hold;       // 1 if nothing may be confirmed before `durable_id` reaches `id`.
};

struct RefusedFrame {
  std::uint64_t send_position;
  std::uint64_t code;  // A tuowei2_code.
};

enum class GroupOutcome : std::uint32_t { kAcked = 1, kDead, kDropped };

struct OutcomeFrame {
  std::uint64_t id;
  GroupOutcome outcome;
  std::uint32_t group_bytes;
};

/// No more outcomes will come for `id`: no group still has it.
struct SettledFrame {
  std::uint64_t id;
};

static_assert(sizeof(AwaitFrame) == 8 && sizeof(StoredFrame) == 32 && sizeof(RefusedFrame) == 16 &&
              sizeof(OutcomeFrame) == 16 && sizeof(SettledFrame) == 8);

/// Which sends must wait. Written by the supervisor, between two rises of `board_version`.
struct BlockedBoard {
  std::uint64_t size_bytes;
  std::uint64_t words[kBoardBytes / 8 - 1];  // An encoded list of Blockage.
};

}  // namespace tuowei2::layout
