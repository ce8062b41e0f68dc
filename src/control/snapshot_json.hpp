// The snapshot as programs read it. Field names are a promise: add, but never rename. A limit that is off or
// unlimited is null, and one that is not set is left out.
#pragma once

#include "control/json_writer.hpp"
#include "model/snapshot.hpp"

namespace tuowei2::control {

void write_json(JsonWriter& json, const Snapshot& snapshot);
/// Shows the business keys in `blocked_keys`, which only a snapshot of one group has.
void write_json(JsonWriter& json, const GroupSnapshot& group);

}  // namespace tuowei2::control
