#include "control/connection.hpp"

#include <fmt/core.h>

#include "model/names.hpp"
#include "os/socket.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::control {
namespace {

/// Any user can take an abstract name, whereas a path is guarded by its folder's permissions.
void check_supervisor_user(int socket, const config::Settings& settings) {
  if (os::is_socket_path(settings.registry_address)) return;
  const uid_t user = os::peer_of(socket).user;
  if (user == 0 || user == os::own_user() || user == os::find_user(settings.supervisor_user)) return;
  throw Error{TUOWEI2_DENIED,
              fmt::format("the supervisor at {} is run by {}, whom this client does not trust: if it should, "
                          "set supervisor-user to that user",
                          printable(settings.registry_address), os::describe_user(user))};
}

}  // namespace

Connection::Connection(const config::Settings& settings)
    : Connection{settings, os::steady_now() + settings.connect_timeout} {}

Connection::Connection(const config::Settings& settings, Instant deadline)
    : address_{settings.registry_address}, socket_{os::connect_to(address_, deadline)} {
  if (!socket_) {
    throw Error{TUOWEI2_NO_SUPERVISOR,
                fmt::format("no supervisor answers at {}: start tuowei2d, or set registry-address",
                            printable(address_))};
  }
  check_supervisor_user(socket(), settings);
}

Reply Connection::ask(const Request& request, std::span<const int> descriptors, Instant deadline) {
  send(request, descriptors, deadline);
  return receive(deadline);
}

void Connection::send(const Request& request, std::span<const int> descriptors, Instant deadline) {
  const ByteBuffer bytes = encode(request);
  if (bytes.size() > kMaxRequestBytes) {
    throw Error{TUOWEI2_LIMIT, fmt::format("the request is {} bytes, and the limit is {}: split it",
                                           bytes.size(), kMaxRequestBytes)};
  }
  for (ByteView rest = bytes; !rest.empty();) {
    const os::Transfer sent = os::send_some(socket(), rest, descriptors);
    if (sent.hung_up) return;  // It may have refused us unread, and receive() will find why.
    if (sent.bytes == 0 && !os::wait_writable(socket(), deadline)) throw_unanswered("did not read in time");
    if (sent.bytes != 0) descriptors = {};
    rest = rest.subspan(sent.bytes);
  }
}

Reply Connection::receive(Instant deadline) {
  constexpr std::size_t kStepBytes = std::size_t{1} << 20;
  received_.clear();
  Envelope envelope{};
  receive_exactly(std::as_writable_bytes(std::span{&envelope, 1}), deadline);
  check_envelope(envelope, "supervisor");
  // Memory follows the bytes that come, not the size that is claimed.
  ByteBuffer body;
  while (body.size() < envelope.body_bytes) {
    const std::size_t step = std::min(kStepBytes, envelope.body_bytes - body.size());
    body.resize(body.size() + step);
    receive_exactly(std::span{body}.last(step), deadline);
  }
  Reply reply = decode_reply(body);
  if (const auto* refusal = std::get_if<Refusal>(&reply)) {
    const bool known = refusal->code > TUOWEI2_OK && refusal->code <= TUOWEI2_SYSTEM;
    throw Error{known ? static_cast<tuowei2_code>(refusal->code) : TUOWEI2_DAMAGED,
                printable(refusal->message)};
  }
  return reply;
}

void Connection::receive_exactly(std::span<std::byte> into, Instant deadline) {
  while (!into.empty()) {
    if (!os::wait_readable(socket(), deadline)) throw_unanswered("did not answer in time");
    const os::Transfer received = os::receive_some(socket(), into, received_);
    if (received.hung_up) throw_unanswered("hung up");
    into = into.subspan(received.bytes);
  }
}

void Connection::throw_wrong_answer() {
  throw Error{TUOWEI2_DAMAGED, "the supervisor answered another question than the one asked"};
}

void Connection::throw_unanswered(std::string_view how) const {
  throw Error{TUOWEI2_NO_SUPERVISOR,
              fmt::format("the supervisor at {} {}: check that tuowei2d is running, and see its log",
                          printable(address_), how)};
}

}  // namespace tuowei2::control
