#include "bridge/log.hpp"

#include <array>
#include <cstdio>
#include <ctime>

#include "model/names.hpp"

namespace tuowei2::bridge {
namespace {

LogLevel least_level = LogLevel::kInfo;

}  // namespace

void set_log_level(LogLevel least) { least_level = least; }

void log(LogLevel level, std::string_view line) {
  if (level < least_level) return;
  constexpr std::array kLevels{"DEBUG", "INFO", "WARN", "ERROR"};
  timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", ::localtime_r(&now.tv_sec, &local));
  std::fprintf(stderr, "[%s.%03ld] [%s] [bridge] %s\n", time.data(), now.tv_nsec / 1'000'000,
               kLevels.at(static_cast<std::size_t>(level)), printable(line).c_str());
}

void Trouble::report(const std::string& line) {
  if (std::exchange(reported_, line) != line) log(LogLevel::kWarn, line);
}

void Trouble::end(std::string_view line) {
  if (!reported_.empty()) log(LogLevel::kInfo, line);
  reported_.clear();
}

}  // namespace tuowei2::bridge
