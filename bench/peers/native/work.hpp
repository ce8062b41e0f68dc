// What one run of a peer is to do.
#pragma once

#include <cstdint>
#include <string>

namespace peers {

struct Work {
  std::string address;  // Of the server, or of a socket or folder to use.
  std::uint64_t count = 100'000;
  std::size_t payload_bytes = 128;
  std::uint32_t groups = 1;
  double rate = 0;  // Sends a second, each of which is timed. 0: flat out.
  bool round_trips = false;
  int sender_core = -1;  // -1: wherever the kernel likes.
  int receiver_core = -1;
  int relay_core = -1;
};

/// Exits if the arguments are wrong.
Work parse_work(int argc, char** argv);

}  // namespace peers
