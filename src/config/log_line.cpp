#include "config/log_line.hpp"

#include <array>
#include <cstdio>
#include <ctime>

namespace tuowei2::config {

void write_log_line(LogLevel level, const char* source, const std::string& text) {
  constexpr std::array kLevels{"DEBUG", "INFO", "WARN", "ERROR"};
  timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", ::localtime_r(&now.tv_sec, &local));
  std::fprintf(stderr, "[%s.%03ld] [%s] [%s] %s\n", time.data(), now.tv_nsec / 1'000'000,
               kLevels.at(static_cast<std::size_t>(level)), source, text.c_str());
}

}  // namespace tuowei2::config
