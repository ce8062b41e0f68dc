#pragma once

#include <optional>

#include "control/protocol.hpp"
#include "os/foreign_descriptor.hpp"
#include "os/socket.hpp"

namespace tuowei2::supervisor {

/// The supervisor's end of one connection: requests in and replies out, never blocking.
class Session {
 public:
  explicit Session(os::Descriptor socket) : socket_{std::move(socket)}, peer_{os::peer_of(socket_.get())} {}
  Session(Session&&) noexcept = default;
  ~Session();

  /// The next request, once all of it has come. Throws Error if the bytes are no request.
  std::optional<control::Request> receive();
  std::vector<os::ForeignDescriptor> take_descriptors();

  /// With descriptors, throws Error and sends nothing unless it can begin at once. Without, it never throws.
  void reply(const control::Reply& reply, std::span<const int> descriptors = {});
  /// A socket that fails counts as hung up.
  void flush();
  /// Sends it with its descriptors, or does nothing and returns false while there is no room.
  bool offer(const control::Reply& reply, std::span<const int> descriptors);

  bool has_hung_up() const { return hung_up_; }
  bool is_sending() const { return !output_.empty(); }
  /// It owes us bytes, or we are waiting for it to read ours.
  bool keeps_us_waiting() const { return !has_asked_ || received_ > 0 || is_sending(); }
  int socket() const { return socket_.get(); }
  const os::Credentials& peer() const { return peer_; }

 private:
  bool fill();

  os::ForeignDescriptor socket_;
  os::Credentials peer_;
  ByteBuffer input_ = ByteBuffer(sizeof(control::Envelope));
  std::size_t received_ = 0;
  std::vector<os::Descriptor> descriptors_;
  ByteBuffer output_;
  std::size_t sent_ = 0;
  bool has_asked_ = false;
  bool hung_up_ = false;
};

}  // namespace tuowei2::supervisor
