#include "control/protocol.hpp"

#include <fmt/core.h>

#include "model/codec.hpp"
#include "shm_layout/frame.hpp"

namespace tuowei2::control {
namespace {

template <class Body>
ByteBuffer enveloped(const Body& body) {
  ByteBuffer out(sizeof(Envelope));
  codec::write(out, body);
  const Envelope envelope{Envelope::kMagic, layout::kLayoutVersion,
                          static_cast<std::uint32_t>(out.size() - sizeof envelope)};
  std::memcpy(out.data(), &envelope, sizeof envelope);
  return out;
}

}  // namespace

ByteBuffer encode(const Request& request) { return enveloped(request); }
ByteBuffer encode(const Reply& reply) { return enveloped(reply); }
Request decode_request(ByteView body) { return codec::read<Request>(body); }
Reply decode_reply(ByteView body) { return codec::read<Reply>(body); }

void check_envelope(const Envelope& envelope, std::string_view peer) {
  if (envelope.magic != Envelope::kMagic) {
    throw Error{TUOWEI2_DAMAGED, fmt::format("the {} does not speak tuowei2's protocol", peer)};
  }
  if (envelope.layout_version != layout::kLayoutVersion) {
    throw Error{
        TUOWEI2_VERSION_MISMATCH,
        fmt::format("the {} has layout version {}, and this program has {}: run both from one release", peer,
                    envelope.layout_version, layout::kLayoutVersion)};
  }
}

}  // namespace tuowei2::control
