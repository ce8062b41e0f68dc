// To add a command: describe it in a file of its own, declare it here, and list it in main.cpp.
#pragma once

#include "common/command.hpp"

namespace tuowei2::cli {

using tools::Arguments;
using tools::Command;
using tools::Option;
using tools::Times;
using tools::UsageError;

Command send_command();
Command consume_command();
Command tail_command();
Command status_command();
Command top_command();
Command trace_command();
Command log_command();
Command group_command();
Command dead_command();
Command journal_command();

}  // namespace tuowei2::cli
