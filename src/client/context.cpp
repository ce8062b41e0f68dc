#include "client/context.hpp"

#include "config/log_line.hpp"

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
  config::write_log_line(static_cast<config::LogLevel>(level), "tuowei2", line);
}

}  // namespace tuowei2::client
