#include "cli_fixture.hpp"

namespace tuowei2::cli_tests {
namespace {

/// The names under "Subcommands:".
std::vector<std::string> subcommands_in(const std::string& help) {
  std::vector<std::string> names;
  std::istringstream lines{help.substr(std::min(help.find("Subcommands:\n"), help.size()))};
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line.starts_with("  ") && line[2] != ' ') names.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  return names;
}

/// Gives how many commands it saw.
int expect_help_from(const Command& command) {
  Command asking = command;
  asking.emplace_back("--help");
  const Finished help = support::run_cli(asking);
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out,
              testing::ContainsRegex("Example:\n.*tuowei2-cli " + (command.empty() ? "" : command[0])));
  EXPECT_THAT(help.out, HasSubstr("--registry-address"));
  int count = 1;
  for (const std::string& name : subcommands_in(help.out)) {
    asking.back() = name;
    count += expect_help_from(asking);
  }
  return count;
}

/// At an address where nothing listens.
Finished run_alone(Command arguments) {
  const support::TempFolder folder;
  arguments.insert(arguments.begin(), {"--registry-address", folder / "nobody"});
  return support::run_cli(arguments, {.environment = {"TUOWEI2_CONNECT_TIMEOUT_MS=1"}});
}

TEST(Usage, every_command_has_help_with_an_example) { EXPECT_GE(expect_help_from({}), 22); }

TEST(Usage, a_mistake_exits_with_2_and_is_named) {
  const std::pair<Command, std::string> mistakes[] = {
      {{}, "Subcommands:"},
      {{"group"}, "pause"},
      {{"sned"}, "unknown command \"sned\": did you mean send?"},
      {{"group", "list"}, "did you mean ls?"},
      {{"group", "set", "g", "--max-retries", "3"}, "did you mean --max-retry?"},
      {{"group", "create", "g", "--evnt=a"}, "unknown option \"--evnt\": did you mean --event?"},
      {{"status", "--verbose-please"}, "unknown option \"--verbose-please\"\n"},
      {{"send", "order.created", "hello"}, "\"order.created\" needs an option before it"},
      {{"status", "--config"}, "required FILE missing"},
      {{"tail", "--event", ""}, "--event"},
      {{"tail", "--event", "order.#"}, "no wildcard here"},
      {{"send", "--event", "a"}, "--payload or --payload-file is required"},
      {{"send", "--event", "a", "--payload", "x", "--timeout", "3"}, "--timeout: \"3\" is not a duration"},
      {{"send", "--event", "a", "--payload", "x", "--header", "x"}, "NAME=VALUE"},
      {{"send", "--event", "a", "--event", "b", "--payload", "x"}, "--event"},
      {{"send", "--jsonl", "-", "--key", "k"}, "--jsonl and --key do not go together"},
      {{"consume"}, "--group is required"},
      {{"consume", "--group", "g", "--count", "0"}, "--count"},
      {{"consume", "--group", "g", "--rate", "0"}, "--rate"},
      {{"tail", "--event", "a*"}, "misplaced wildcard"},
      {{"tail", "--event", "a", "--from", "2030-02-30"}, "--from"},
      {{"group", "info"}, "GROUP is required"},
      {{"group", "set", "g"}, "nothing to set"},
      {{"group", "set", "g", "--instance", "i", "--backoff", "1s"}, "an instance has only"},
      {{"dead", "purge", "g", "seven"}, "\"seven\""},
  };
  for (const auto& [command, complaint] : mistakes) {
    const Finished finished = run_alone(command);
    EXPECT_EQ(finished.status, 2) << complaint;
    EXPECT_THAT(finished.err, HasSubstr(complaint));
  }
}

TEST(Usage, with_no_supervisor_a_command_fails_naming_the_address) {
  for (const Command& command : {Command{"status"}, Command{"send", "--event", "a", "--payload", "x"},
                                 Command{"consume", "--group", "g", "--idle-exit", "1ms"}}) {
    const Finished finished = run_alone(command);
    EXPECT_EQ(finished.status, 1) << command[0];
    EXPECT_THAT(finished.err, HasSubstr("/nobody"));
  }
}

TEST(Usage, the_supervisor_refuses_a_bad_setting_before_it_starts) {
  const Finished finished = support::run({support::program("tuowei2d"), "--set", "fsynk=always"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("did you mean fsync?"));
}

}  // namespace
}  // namespace tuowei2::cli_tests
