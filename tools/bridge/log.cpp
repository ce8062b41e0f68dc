#include "bridge/log.hpp"

#include <utility>

#include "config/log_line.hpp"
#include "model/names.hpp"

namespace tuowei2::bridge {
namespace {

LogLevel least_level = LogLevel::kInfo;

}  // namespace

void set_log_level(LogLevel least) { least_level = least; }

void log(LogLevel level, std::string_view line) {
  if (level >= least_level) config::write_log_line(level, "bridge", printable(line));
}

void Trouble::report(const std::string& line) {
  if (std::exchange(reported_, line) != line) log(LogLevel::kWarn, line);
}

void Trouble::end(std::string_view line) {
  if (!reported_.empty()) log(LogLevel::kInfo, line);
  reported_.clear();
}

}  // namespace tuowei2::bridge
