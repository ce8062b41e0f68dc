#include <fcntl.h>
#include <unistd.h>

#include <csignal>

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

TEST_F(Cli, a_limit_for_each_instance_outlives_a_deploy_and_yields_to_a_named_one) {
  const auto start = [&](const std::string& name) {
    return supervisor_.start_cli({"consume", "--group", "work", "--instance", name, "--rate", "20"});
  };
  const auto rates = [&] {
    std::map<std::string, double> found;
    for (const InstanceSnapshot& instance : work().instances)
      found[instance.name] = instance.limits.rate.value_or(0);
    return found;
  };
  const Child old = start("old");
  wait_until("it has joined", [&] { return rates().size() == 1; });
  const std::string notes =
      supervisor_.cli({"group", "set", "work", "--rate", "500", "--concurrency", "8"}).err;
  EXPECT_THAT(notes, testing::AllOf(HasSubstr("only 20 a second"), HasSubstr("only 1 handler at once")));
  EXPECT_EQ(supervisor_.cli({"group", "set", "work", "--rate", "10"}).err, "");

  succeed({"group", "set", "work", "--instance", "old", "--rate", "7"});
  succeed({"group", "set", "work", "--each-instance", "--rate", "500"});
  const Child next = start("next");
  wait_until("both have joined", [&] { return rates().size() == 2; });
  EXPECT_THAT(rates(), ElementsAre(testing::Pair("next", 500), testing::Pair("old", 7)));
  EXPECT_THAT(succeed({"group", "info", "work"}), testing::AllOf(HasSubstr("rate 500 for each instance"),
                                                                 HasSubstr("rate 7 for instance \"old\"")));
  EXPECT_EQ(Json::parse(succeed({"group", "info", "work", "--json"})).at("operatorInstanceLimits"),
            Json::parse(R"([{"instance": "old", "rate": 7}, {"instance": null, "rate": 500}])"));
  succeed({"group", "set", "work", "--each-instance", "--clear"});
  EXPECT_THAT(rates(), ElementsAre(testing::Pair("next", 20), testing::Pair("old", 7)));
  succeed({"group", "set", "work", "--each-instance", "--rate", "500"});
  succeed({"group", "set", "work", "--clear"});
  EXPECT_THAT(rates(), testing::Each(testing::Pair(testing::_, 20)));
}

TEST_F(Cli, a_limit_for_an_instance_that_is_not_there_is_pointed_out) {
  EXPECT_THAT(supervisor_.cli({"group", "set", "work", "--instance", "wrok-1", "--rate", "5"}).err,
              HasSubstr("no instance \"wrok-1\""));
  EXPECT_EQ(supervisor_.cli({"group", "set", "work", "--instance", "wrok-1", "--clear"}).err, "");
}

TEST_F(Cli, an_instance_that_closes_is_not_logged_as_if_it_had_crashed) {
  send("a");
  consume(1, {"--instance", "one"});
  wait_until("it is logged", [&] {
    return supervisor_.log().find("\"one\" of group \"work\" has gone\n") != std::string::npos;
  });
}

TEST_F(Cli, a_comma_separates_patterns) {
  succeed({"group", "create", "both", "--event", "a.b, c.*", "--event", "d"});
  EXPECT_THAT(supervisor_.group("both").patterns, testing::UnorderedElementsAre("a.b", "c.*", "d"));
}

TEST_F(Cli, tail_shows_every_event_unless_told_which) {
  send("a");
  EXPECT_THAT(column(succeed({"tail", "--from", "earliest", "--count", "1"}), "payload"), ElementsAre("a"));
}

TEST_F(Cli, trace_takes_a_bare_word_as_a_trace_id_then_a_key_then_an_id) {
  const Json first = send("a", "ORD-7");
  const Json second = send("b", first.dump());
  EXPECT_THAT(column(succeed({"trace", "ORD-7", "--json"}), "messageId"), ElementsAre(first));
  EXPECT_THAT(column(succeed({"trace", first.dump(), "--json"}), "messageId"), ElementsAre(second));
  EXPECT_THAT(column(succeed({"trace", second.dump(), "--json"}), "messageId"), ElementsAre(second));
  succeed({"send", "--event", "job.new", "--payload", "c", "--trace-id", "ORD-7"});
  EXPECT_THAT(column(succeed({"trace", "ORD-7", "--json"}), "key"), ElementsAre(""));
  for (const char* absent : {"ORD-8", "0", "9999999999999999"})
    EXPECT_THAT(fail({"trace", absent}), HasSubstr("reaches back"));
}

TEST_F(Cli, a_redrive_in_order_leaves_those_whose_key_has_moved_on) {
  send("overtaken", "k1");
  send("last", "k2");
  consume(2, {"--exec", "exit 65"});
  send("later", "k1");
  consume(1);
  EXPECT_THAT(fail({"dead", "redrive", "work"}), HasSubstr("--in-order"));
  EXPECT_THAT(succeed({"dead", "redrive", "work", "--in-order"}),
              HasSubstr("redrove 1 dead letter, and left 1"));
  EXPECT_THAT(column(consume(1), "payload"), ElementsAre("last"));
  EXPECT_THAT(succeed({"dead", "redrive", "work", "--in-order"}), HasSubstr("redrove 0"));
  EXPECT_THAT(column(succeed({"dead", "ls", "work", "--json"}), "payload"), ElementsAre("overtaken"));
}

TEST_F(Cli, losing_a_backlog_needs_force) {
  send("a");
  EXPECT_THAT(fail({"group", "seek", "work", "--from", "now"}, "y\n"),
              testing::ContainsRegex("skips 1 message that.*--force"));
  EXPECT_THAT(fail({"group", "delete", "work"}, "y\n"),
              testing::ContainsRegex("1 message and its 0 dead letters.*--force"));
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

TEST_F(Cli, a_long_redrive_is_refused_or_counted_as_a_short_one_is) {
  send_empty(3000);
  succeed({"group", "set", "work", "--add-event", "other", "--remove-event", "job.*"});
  EXPECT_THAT(fail({"dead", "purge", "work"}), HasSubstr("loses 3000 dead letters"));
  succeed({"group", "set", "work", "--add-event", "job.*"});
  EXPECT_EQ(succeed({"dead", "redrive", "work"}), "redrove 3000 dead letters\n");
  EXPECT_EQ(work().backlog, 3000U);
}

TEST_F(Cli, group_info_says_why_keys_are_retrying_and_no_list_of_groups_does) {
  send("a", "k1");
  send("b", "k2");
  consume(2, {"--backoff", "1h", "--exec", "test $TUOWEI2_KEY = k1 && exit 7; exit 8"});
  EXPECT_THAT(succeed({"group", "info", "work"}),
              testing::ContainsRegex("last failure: [^\n]*status 8\n.*k1 [^\n]*status 7\nk2 [^\n]*status 8"));
  EXPECT_THAT(succeed({"status", "--json"}), testing::Not(HasSubstr("exit status")));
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
  EXPECT_THAT(work().held_back_by, ElementsAre("1 handler is past the ack window"));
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

TEST_F(Cli, a_change_that_gets_no_answer_says_that_it_may_still_take_effect) {
  supervisor_.process().stop();
  const Finished finished =
      supervisor_.cli({"group", "pause", "work"}, {.environment = {"TUOWEI2_SEND_TIMEOUT=20ms"}});
  supervisor_.process().signal(SIGCONT);
  EXPECT_THAT(finished.err, HasSubstr("may still take effect"));
  wait_until("it has", [&] { return work().paused; });
}

TEST_F(Cli, group_info_prints_a_blocked_key_with_its_head) {
  const Json head = send("a", "stuck");
  consume(1, {"--backoff", "1h", "--exec", "exit 1"});
  EXPECT_THAT(succeed({"group", "info", "work"}),
              testing::ContainsRegex("stuck +" + head.dump() + " +job.new +retrying"));
}

TEST_F(Cli, hundreds_of_dead_letters_are_all_listed_and_are_redriven_in_id_order_however_they_are_named) {
  constexpr std::size_t kCount = 600;
  std::string lines;
  for (std::size_t i = 0; i < kCount; ++i)
    lines += R"({"event": "job.new", "key": "k", "payload": ""})"
             "\n";
  succeed({"send", "--jsonl", "-"}, lines);
  succeed({"group", "set", "work", "--remove-event", "job.*", "--add-event", "other"});
  const std::vector<Json> ids = column(succeed({"dead", "ls", "work", "--json"}), "messageId");
  ASSERT_EQ(ids.size(), kCount);

  succeed({"group", "set", "work", "--add-event", "job.*"});
  EXPECT_THAT(
      succeed({"dead", "redrive", "work", ids[9].dump(), ids[1].dump(), ids[9].dump(), ids[4].dump()}),
      HasSubstr("3 dead letters"));
  EXPECT_THAT(column(consume(3), "messageId"), ElementsAre(ids[1], ids[4], ids[9]));
}

}  // namespace
}  // namespace tuowei2::cli_tests
