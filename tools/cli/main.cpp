#include "cli/commands.hpp"

namespace tuowei2::cli {
namespace {

Command whole_program() {
  Command program{
      .name = "tuowei2-cli",
      .summary = "Sends and receives messages, and shows and steers the supervisor.",
      .example = "tuowei2-cli send --event sys.ping --payload hello --sync",
      .options = tools::config_options(),
      .subcommands = {send_command(), consume_command(), tail_command(), status_command(), top_command(),
                      trace_command(), log_command(), group_command(), dead_command(), journal_command()}};
  program.options.push_back({"--json", "", "Print JSON, for programs"});
  return program;
}

}  // namespace
}  // namespace tuowei2::cli

int main(int argc, char** argv) {
  return tuowei2::tools::run_program(tuowei2::cli::whole_program, argc, argv);
}
