#include "supervisor/session.hpp"

#include <sys/socket.h>

#include <cstring>

#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {

Session::~Session() {
  if (socket_) ::shutdown(socket(), SHUT_RDWR);  // The client learns at once, however late the close.
  take_descriptors();
}

std::vector<os::ForeignDescriptor> Session::take_descriptors() {
  std::vector<os::Descriptor> taken = std::exchange(descriptors_, {});
  return {std::make_move_iterator(taken.begin()), std::make_move_iterator(taken.end())};
}

bool Session::fill() {
  while (received_ < input_.size()) {
    const os::Transfer got = os::receive_some(socket(), std::span{input_}.subspan(received_), descriptors_);
    if (descriptors_.size() > os::kMaxDescriptorsPerSend)
      throw Error{TUOWEI2_DAMAGED, "the client sent too many descriptors"};
    hung_up_ = hung_up_ || got.hung_up;
    if (got.bytes == 0) return false;
    received_ += got.bytes;
  }
  return true;
}

std::optional<control::Request> Session::receive() {
  control::Envelope envelope{};
  if (!fill()) return std::nullopt;
  if (input_.size() == sizeof envelope) {
    std::memcpy(&envelope, input_.data(), sizeof envelope);
    control::check_envelope(envelope, "client");
    if (envelope.body_bytes > control::kMaxRequestBytes)
      throw Error{TUOWEI2_LIMIT, "a request is limited to 1 MB"};
    input_.resize(sizeof envelope + envelope.body_bytes);
    if (!fill()) return std::nullopt;
  }
  const ByteBuffer whole = std::exchange(input_, ByteBuffer(sizeof envelope));
  received_ = 0;
  has_asked_ = true;
  return control::decode_request(ByteView{whole}.subspan(sizeof envelope));
}

void Session::reply(const control::Reply& reply, std::span<const int> descriptors) {
  if (descriptors.empty()) {
    const ByteBuffer encoded = control::encode(reply);
    output_.insert(output_.end(), encoded.begin(), encoded.end());
    flush();
  } else if (!offer(reply, descriptors) && !hung_up_) {
    throw Error{TUOWEI2_SYSTEM, "the client has left no room on its socket for an answer"};
  }
}

bool Session::offer(const control::Reply& reply, std::span<const int> descriptors) {
  if (is_sending()) return false;
  ByteBuffer encoded = control::encode(reply);
  const os::Transfer put = os::send_some(socket(), encoded, descriptors);
  hung_up_ = hung_up_ || put.hung_up;
  if (put.bytes == 0) return false;
  sent_ = put.bytes;
  output_ = std::move(encoded);
  flush();
  return true;
}

void Session::flush() try {
  while (sent_ < output_.size()) {
    const os::Transfer put = os::send_some(socket(), ByteView{output_}.subspan(sent_));
    hung_up_ = hung_up_ || put.hung_up;
    if (put.bytes == 0) return;
    sent_ += put.bytes;
  }
  output_ = {};
  sent_ = 0;
} catch (const Error&) {
  hung_up_ = true;
}

}  // namespace tuowei2::supervisor
