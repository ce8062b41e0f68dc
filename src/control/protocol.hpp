// The messages on the attach socket, a Unix stream. Each is an Envelope and then an encoded Request or Reply;
// descriptors travel with its first byte.
#pragma once

#include "control/admin.hpp"
#include "control/attach.hpp"
#include "control/direct.hpp"

namespace tuowei2::control {

using Request = std::variant<Attach, GetSnapshot, ListDeadLetters, CreateGroup, DeleteGroup, SeekGroup,
                             PauseGroup, SetGroup, RedriveDeadLetters, PurgeDeadLetters, DirectAttach,
                             TraceQuery, SetLog, OpenMemory>;
using Reply = std::variant<Refusal, Attached, Snapshot, DeadLetterPage, Done, DirectIntroduction,
                           DirectAttached, DirectWarning, Trace, LogState, MemoryPage>;

/// The same in every version, so that each side can name the other's.
struct Envelope {
  static constexpr std::uint32_t kMagic = 0x3257'5554;  // "TUW2"
  std::uint32_t magic;
  std::uint32_t layout_version;
  std::uint32_t body_bytes;
};
static_assert(sizeof(Envelope) == 12);

inline constexpr std::size_t kMaxRequestBytes = std::size_t{1} << 20;

/// With the envelope.
ByteBuffer encode(const Request& request);
ByteBuffer encode(const Reply& reply);

// Without the envelope. Safe on any bytes: they throw Error.
Request decode_request(ByteView body);
Reply decode_reply(ByteView body);

/// Throws unless the envelope is ours and of our version. `peer` is "supervisor" or "client".
void check_envelope(const Envelope& envelope, std::string_view peer);

}  // namespace tuowei2::control
