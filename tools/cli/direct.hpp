// The direct lane's parts of send, tail and status.
#pragma once

#include "cli/commands.hpp"
#include "model/snapshot.hpp"

namespace tuowei2::cli {

/// The payload of --payload or --payload-file, or each line of --jsonl.
void send_direct(const Arguments& given, std::size_t max_line_bytes);
void tail_direct(const Arguments& given, const std::vector<std::string>& patterns);
/// Nothing while the lane is unused.
void print_direct_lane(const Snapshot& snapshot);

}  // namespace tuowei2::cli
