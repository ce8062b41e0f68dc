#pragma once

#include "model/snapshot.hpp"

namespace tuowei2::supervisor::http {

/// In Prometheus's text format. No label holds an event, a key, or the name of an instance or of a temporary
/// group, so only creating a durable group adds series.
std::string render_metrics(const Snapshot& snapshot);

}  // namespace tuowei2::supervisor::http
