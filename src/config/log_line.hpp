#pragma once

#include "config/config.hpp"

namespace tuowei2::config {

/// Writes `[time] [LEVEL] [source] text` to standard error. `level` is not kOff.
void write_log_line(LogLevel level, const char* source, const std::string& text);

}  // namespace tuowei2::config
