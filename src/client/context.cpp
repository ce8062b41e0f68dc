#include "client/context.hpp"

#include <array>
#include <cstdio>
#include <ctime>

namespace tuowei2::client {

UserContext own_user_context(void* context, tuowei2_release_fn release) {
  return {context, [release](void* owned) {
            if (release != nullptr) release(owned);
          }};
}

void Context::log(tuowei2_log_level level, const std::string& line) const {
  static_assert(static_cast<int>(config::LogLevel::kError) == TUOWEI2_LOG_ERROR);
  if (static_cast<int>(level) < static_cast<int>(settings.log_level)) return;
  if (log_hook.write != nullptr) return log_hook.write(log_hook.context.get(), level, line.c_str());

  constexpr std::array kLevels{"DEBUG", "INFO", "WARN", "ERROR"};
  timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", ::localtime_r(&now.tv_sec, &local));
  std::fprintf(stderr, "[%s.%03ld] [%s] [tuowei2] %s\n", time.data(), now.tv_nsec / 1'000'000, kLevels[level],
               line.c_str());
}

}  // namespace tuowei2::client
