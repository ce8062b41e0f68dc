#pragma once

#include <atomic>

#include "model/trace.hpp"

namespace tuowei2::supervisor::trace {

/// Reads the whole journal in `folder`, blocking, beside its supervisor. It fills in each group's steps, but
/// not its state. Messages after `last_id` are passed over. Throws Error on failure, and once `cancelled`.
Trace search(const std::string& folder, const TraceQuery& query, MessageId last_id,
             const std::atomic<bool>& cancelled);

/// Sets the state of a group that does not have the message any more. False if its steps do not say why.
bool conclude(GroupTrace& group);

}  // namespace tuowei2::supervisor::trace
