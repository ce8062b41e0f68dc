#pragma once

#include "tuowei2/delivery.hpp"

namespace tuowei2::cli {

/// Runs `sh -c command` as the handler of one delivery, and waits for it. Its standard output joins our
/// standard error, so that ours stays JSON. If this process or the shell is killed, so is all
/// of the shell's process group. Safe on several threads at once.
Result run_handler_command(const std::string& command, const Delivery& delivery);

}  // namespace tuowei2::cli
