// The two ends of a transport that has no server.
#pragma once

#include "harness.hpp"

namespace peers {

/// `End` has write(payload) and read(). Each message is written singly.
template <class End>
Peer make_pair_of(const auto& open_sending_end, const auto& open_receiving_end) {
  const auto send = [=](Source& source) {
    End end = open_sending_end();
    source.begin();
    while (source.has_more()) {
      end.write(source.next());
      if (source.work().round_trips) source.take_echo(end.read());
    }
  };
  const auto receive = [=](Sink& sink, std::uint32_t /*group*/) {
    End end = open_receiving_end();
    sink.begin();
    while (sink.has_more()) {
      const std::string_view payload = end.read();
      sink.take(payload);
      if (sink.work().round_trips) end.write(payload);
    }
  };
  return {send, receive};
}

}  // namespace peers
