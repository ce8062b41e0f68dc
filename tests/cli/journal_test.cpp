#include "cli_fixture.hpp"

namespace tuowei2::cli_tests {
namespace {

Finished run_offline(const support::Supervisor& supervisor, Command arguments) {
  arguments.insert(arguments.begin(), {"journal", "--persist-dir", supervisor.persist_dir()});
  return support::run_cli(arguments);
}

TEST_F(Cli, a_dump_tells_a_message_s_story) {
  const Json id = send("a");
  consume(1, {"--instance", "worker"});
  std::map<std::string, Json> by_kind;
  for (const Json& line : json_lines(run_offline(supervisor_, {"dump"}).out))
    by_kind[line.at("record")] = line;
  EXPECT_EQ(by_kind.at("message").at("payload"), "a");
  EXPECT_THAT(by_kind.at("message").at("targets"), ElementsAre("work"));
  EXPECT_EQ(by_kind.at("acked").at("group"), "work");
  EXPECT_EQ(by_kind.at("acked").at("instance"), "worker");
  EXPECT_THAT(by_kind.at("acked").at("messageIds"), ElementsAre(id));
  succeed({"send", "--jsonl", "-"}, run_offline(supervisor_, {"dump", "--messages"}).out);
  EXPECT_THAT(column(consume(1), "payload"), ElementsAre("a"));
}

TEST_F(Cli, damage_is_found_and_repair_keeps_the_rest) {
  send("first");
  const Json doomed = send("doomed");
  send("last");
  supervisor_.stop();
  EXPECT_EQ(run_offline(supervisor_, {"verify"}).status, 0);
  for (const std::string& path : support::list_folder(supervisor_.persist_dir())) {
    std::string bytes = support::read_file(path);
    const std::size_t offset = bytes.find("doomed");
    if (offset != std::string::npos) support::write_file(path, bytes.replace(offset, 1, "b"));
  }

  const Finished verified = run_offline(supervisor_, {"verify"});
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.err, testing::ContainsRegex("at offset [0-9]+.*journal repair"));
  const Json repaired = Json::parse(run_offline(supervisor_, {"repair", "--json"}).out);
  EXPECT_THAT(repaired.at("lost"), ElementsAre(Json{{"firstId", doomed}, {"lastId", doomed}}));
  EXPECT_EQ(run_offline(supervisor_, {"verify"}).status, 0);
  supervisor_.start();
  EXPECT_THAT(column(consume(2), "payload"), ElementsAre("first", "last"));
}

}  // namespace
}  // namespace tuowei2::cli_tests
