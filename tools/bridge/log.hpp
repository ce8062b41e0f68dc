#pragma once

#include <string>

#include "config/config.hpp"

namespace tuowei2::bridge {

using config::LogLevel;

/// Call before any thread logs.
void set_log_level(LogLevel least);
void log(LogLevel level, std::string_view line);

/// Logs a lasting trouble once, and then its end.
class Trouble {
 public:
  void report(const std::string& line);
  void end(std::string_view line);

 private:
  std::string reported_;
};

}  // namespace tuowei2::bridge
