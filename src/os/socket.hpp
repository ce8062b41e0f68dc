// Unix stream sockets. All are non-blocking and close on exec, and none raises SIGPIPE.
#pragma once

#include <string>
#include <vector>

#include "model/types.hpp"
#include "os/descriptor.hpp"
#include "os/process.hpp"

namespace tuowei2::os {

/// A registry address is a socket path, or a `host:port` that stands for the abstract `tuowei2/<host:port>`.
inline bool is_socket_path(std::string_view address) { return address.starts_with('/'); }

/// Replaces a socket file that nothing listens on. Any user may connect, so check peer_of(). Throws
/// TUOWEI2_NAME_IN_USE if something listens there already.
Descriptor listen_at(const std::string& address);
/// Empty if nobody is waiting. Throws when out of descriptors.
Descriptor accept_from(int listener);
/// Tries until `deadline`, and at least once. Empty if nothing took the connection.
Descriptor connect_to(const std::string& address, Instant deadline);
std::pair<Descriptor, Descriptor> make_socket_pair();

/// Who the other side was when it connected or began to listen.
Credentials peer_of(int socket);

/// No bytes and no hang-up means that the call would have blocked.
struct Transfer {
  std::size_t bytes = 0;
  bool hung_up = false;
};

inline constexpr std::size_t kMaxDescriptorsPerSend = 8;

/// The descriptors go with the first byte, if any byte goes.
Transfer send_some(int socket, ByteView bytes, std::span<const int> descriptors = {});
/// Appends what descriptors come. Throws if some were lost: too many at once, or this process has no room.
Transfer receive_some(int socket, std::span<std::byte> into, std::vector<Descriptor>& descriptors);

/// Makes the other end readable. Never blocks or fails, whatever `socket` is.
void ring_doorbell(int socket);
void clear_doorbell(int socket);

// False at `deadline`, which may be kNever. A hang-up counts as ready.
bool wait_readable(int descriptor, Instant deadline);
bool wait_writable(int descriptor, Instant deadline);
/// Also returns, with false, once `interrupt` is readable. Either may be -1.
bool wait_readable(int descriptor, int interrupt, Instant deadline);

}  // namespace tuowei2::os
