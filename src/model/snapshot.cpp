#include "model/snapshot.hpp"

namespace tuowei2 {

void GroupCounters::add(const GroupCounters& other) {
  routed += other.routed;
  delivered += other.delivered;
  acked += other.acked;
  retried += other.retried;
  timed_out += other.timed_out;
  dead += other.dead;
  dropped += other.dropped;
  gated += other.gated;
  delivery_delay.add(other.delivery_delay);
  handler_time.add(other.handler_time);
}

StageDepths stage_depths(const Snapshot& snapshot) {
  StageDepths depths{.route = snapshot.in_outboxes};
  for (const GroupSnapshot& group : snapshot.groups) {
    depths.sequence += group.behind_key;
    depths.gate += group.at_gate;
  }
  return depths;
}

}  // namespace tuowei2
