#include "cli/admin.hpp"

namespace tuowei2::cli {
namespace {

void run_log(const Arguments& given) {
  const control::SetLog request{given.parsed("--level", config::parse_log_level),
                                given.parsed("--messages", config::parse_switch)};
  const auto state = Admin{given}.ask<control::LogState>(request);
  const std::string_view level = config::format_log_level(state.level);
  const bool by_level = state.level == config::LogLevel::kDebug;
  if (given.has("--json")) {
    return print_json_object([&](JsonWriter& json) {
      json.field("level", level);
      json.field("messages", state.messages || by_level);
    });
  }
  Table table;
  table.add("level:", level);
  table.add("messages:", state.messages ? "on" : by_level ? "on, because the level is debug" : "off");
  table.print();
}

}  // namespace

Command log_command() {
  return {.name = "log",
          .summary = "Show or change what the supervisor logs, until it restarts",
          .example = "tuowei2-cli log --messages on",
          .options = {{"--level", "LEVEL", "debug, info, warn, error or off"},
                      {"--messages", "on|off", "Log the four steps of every message"}},
          .run = run_log};
}

}  // namespace tuowei2::cli
