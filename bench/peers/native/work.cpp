#include "work.hpp"

#include <CLI/CLI.hpp>

namespace peers {

Work parse_work(int argc, char** argv) {
  Work work;
  CLI::App app{"Times one peer, and prints the JSON of tuowei2-bench. scripts/compare runs this."};
  app.add_option("ADDRESS", work.address, "Of the server, or a socket or folder to use")->required();
  app.add_option("--count", work.count, "Messages to send")->check(CLI::PositiveNumber);
  app.add_option("--size", work.payload_bytes, "Bytes in each payload")->check(CLI::Range(16, 65536));
  app.add_option("--groups", work.groups, "Receivers, each of which gets all")->check(CLI::Range(1, 8));
  app.add_option("--rate", work.rate, "Send this many a second, and time each")->check(CLI::PositiveNumber);
  app.add_flag("--round-trips", work.round_trips, "Wait for each message's echo, and time that");
  app.add_option("--sender-core", work.sender_core);
  app.add_option("--receiver-core", work.receiver_core);
  app.add_option("--relay-core", work.relay_core);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& failure) {
    std::exit(app.exit(failure));
  }
  return work;
}

}  // namespace peers
