#include <fcntl.h>
#include <unistd.h>

#include "cli_fixture.hpp"

namespace tuowei2::cli_tests {
namespace {

TEST_F(Cli, status_and_ls_show_each_group_as_text) {
  const std::string name = "组\x1b[2J\n";
  succeed({"group", "create", name, "--event", "job.>"});
  send("a");
  for (const Command& command : {Command{"status"}, Command{"group", "ls"}, Command{"group", "info", name}}) {
    EXPECT_THAT(succeed(command), HasSubstr("组\\u001b[2J\\n "));
  }
  const Json status = Json::parse(succeed({"status", "--json"}));
  EXPECT_EQ(status.at("pid"), supervisor_.process().pid());
  EXPECT_EQ(status.at("received"), 1);
  EXPECT_EQ(Json::parse(succeed({"group", "ls", "--json"})).size(), 2U);
  const Json group = Json::parse(succeed({"group", "info", name, "--json"}));
  EXPECT_EQ(group.at("name"), name);
  EXPECT_EQ(group.at("backlog"), 1);
  EXPECT_THAT(fail({"group", "info", "absent"}), HasSubstr("absent"));
}

TEST_F(Cli, an_operator_steers_a_group) {
  succeed({"group", "set", "work", "--rate", "2.5", "--ack-timeout", "off", "--add-event", "more",
           "--remove-event", "job.*"});
  succeed({"group", "pause", "work"});
  const Json group = Json::parse(succeed({"group", "info", "work", "--json"}));
  EXPECT_EQ(group.at("operatorSettings"), Json::parse(R"({"rate": 2.5, "ackTimeoutMs": null})"));
  EXPECT_THAT(group.at("events"), ElementsAre("more"));
  EXPECT_EQ(group.at("paused"), true);
  succeed({"group", "resume", "work"});
  succeed({"group", "set", "work", "--clear"});
  EXPECT_FALSE(work().paused);
  EXPECT_EQ(work().from_operator, GroupSettings{});
}

TEST_F(Cli, losing_a_backlog_needs_force) {
  send("a");
  EXPECT_THAT(fail({"group", "seek", "work", "--from", "now"}, "y\n"), HasSubstr("--force"));
  EXPECT_THAT(fail({"group", "delete", "work"}, "y\n"), HasSubstr("--force"));
  succeed({"group", "seek", "work", "--from", "now", "--force"});
  EXPECT_EQ(work().backlog, 0U);
  succeed({"group", "seek", "work", "--from", "earliest"});
  EXPECT_EQ(work().backlog, 1U);
  succeed({"group", "delete", "work", "--force"});
  EXPECT_TRUE(supervisor_.snapshot().groups.empty());
}

TEST_F(Cli, a_seek_counts_what_it_skips_and_what_it_adds) {
  const auto count_of = [&](Command command) {
    command.emplace_back("--json");
    return Json::parse(succeed(command)).at("count");
  };
  for (const char* payload : {"a", "b", "c"}) send(payload);
  EXPECT_EQ(count_of({"group", "create", "late", "--event", "job.*", "--from", "earliest"}), 3);
  EXPECT_EQ(count_of({"group", "set", "late", "--rate", "5"}), 0);
  consume(2);
  EXPECT_EQ(count_of({"group", "seek", "work", "--from", "earliest"}), 2);
  EXPECT_EQ(count_of({"group", "seek", "work", "--from", "earliest"}), 0);
  EXPECT_EQ(count_of({"group", "seek", "work", "--from", "now", "--force"}), 3);
}

TEST_F(Cli, a_keyless_message_is_no_blocked_key) {
  send("a", "");
  send("b", "k");
  consume(2, {"--backoff", "1h", "--exec", "false"});
  const GroupSnapshot group = work();
  EXPECT_EQ(group.retrying, 2U);
  EXPECT_THAT(group.blocked_keys, ElementsAre(testing::Field(&BlockedKey::key, "k")));
}

TEST_F(Cli, late_handlers_are_given_as_a_reason_for_standing_still) {
  send("a");
  const Child stuck = supervisor_.start_cli({"consume", "--group", "work", "--concurrency", "2",
                                             "--ack-timeout", "10ms", "--exec", "exec sleep 600"});
  wait_until("the ack window has expired", [&] { return work().counters.timed_out == 1; });
  EXPECT_THAT(work().held_back_by, ElementsAre(HasSubstr("past the ack window")));
}

TEST_F(Cli, on_a_terminal_it_asks_instead) {
  send("a");
  const auto delete_answering = [&](std::string_view answer) {
    const auto terminal =
        os::Descriptor::checked(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal");
    unlockpt(terminal.get());
    const auto input =
        os::Descriptor::checked(open(ptsname(terminal.get()), O_RDWR | O_NOCTTY), "open a terminal");
    EXPECT_EQ(write(terminal.get(), answer.data(), answer.size()), std::ssize(answer));
    const Finished finished =
        supervisor_.cli({"group", "delete", "work"}, {.prepare = [&] { dup2(input.get(), STDIN_FILENO); }});
    EXPECT_THAT(finished.err, HasSubstr("[y/N]"));
    return finished.status;
  };
  EXPECT_EQ(delete_answering("\n"), 1);
  EXPECT_EQ(work().backlog, 1U);
  EXPECT_EQ(delete_answering("Yes\n"), 0);
  EXPECT_TRUE(supervisor_.snapshot().groups.empty());
}

TEST_F(Cli, dead_letters_are_listed_redriven_and_purged) {
  const Json first = send("a", "k1");
  const Json second = send("b", "k2");
  send("c", "k3");
  consume(3, {"--exec", "exit 65"});
  const std::string listed = succeed({"dead", "ls", "work", "--json"});
  EXPECT_THAT(column(listed, "payload"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(column(listed, "attempts"), testing::Each(1));
  EXPECT_THAT(succeed({"dead", "ls", "work"}), testing::ContainsRegex("k2.*exit status 65"));

  EXPECT_EQ(succeed({"dead", "redrive", "work", first.dump(), second.dump()}), "redrove 2 dead letters\n");
  EXPECT_THAT(column(consume(2), "redriven"), ElementsAre(true, true));
  EXPECT_THAT(fail({"dead", "purge", "work"}), HasSubstr("--force"));
  EXPECT_EQ(Json::parse(succeed({"dead", "purge", "work", "--force", "--json"})).at("count"), 1);
  EXPECT_EQ(succeed({"dead", "ls", "work", "--json"}), "");
}

}  // namespace
}  // namespace tuowei2::cli_tests
