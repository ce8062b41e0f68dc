#include "cli/direct.hpp"
#include "cli/output.hpp"

namespace tuowei2::cli {

void print_direct_lane(const Snapshot& snapshot) {
  if (!snapshot.direct_publishers.empty()) {
    Table table;
    table.add("DIRECT PUBLISHER", "PID", "EVENT", "RING", "SENT", "SUBSCRIBERS");
    for (const DirectPublisherSnapshot& each : snapshot.direct_publishers) {
      table.add(each.name, each.pid, each.event, config::rough_size(each.ring_bytes), each.sent,
                each.subscribers);
    }
    print_line("");
    table.print();
  }
  if (!snapshot.direct_subscribers.empty()) {
    Table table;
    table.add("DIRECT SUBSCRIBER", "PID", "EVENTS", "MODE", "PUBLISHERS", "BEHIND", "MISSED");
    for (const DirectSubscriberSnapshot& each : snapshot.direct_subscribers) {
      std::uint64_t behind = 0;
      std::uint64_t missed = 0;
      for (const DirectStreamSnapshot& stream : each.streams) {
        behind += stream.behind;
        missed += stream.missed;
      }
      table.add(each.name, each.pid, joined(each.patterns), each.skips ? "skip" : "block",
                each.streams.size(), behind, missed);
    }
    print_line("");
    table.print();
  }
}

}  // namespace tuowei2::cli
