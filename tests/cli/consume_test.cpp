#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "cli_fixture.hpp"
#include "os/socket.hpp"

namespace tuowei2::cli_tests {
namespace {

TEST_F(Cli, count_leaves_the_rest_untouched) {
  for (const char* payload : {"a", "b", "c"}) send(payload);
  EXPECT_THAT(column(consume(2), "payload"), ElementsAre("a", "b"));
  const Json rest = Json::parse(consume(1));
  EXPECT_EQ(rest.at("payload"), "c");
  EXPECT_EQ(rest.at("retryCount"), 0);
  EXPECT_EQ(succeed({"consume", "--group", "work", "--idle-exit", "1ms"}), "");
}

TEST_F(Cli, consume_says_when_it_creates_a_group_and_never_widens_one) {
  send("a");
  const Finished created = supervisor_.cli(
      {"consume", "--group", "new", "--event", "job.>", "--from", "earliest", "--count", "1"});
  EXPECT_THAT(created.err, HasSubstr("created the durable group new"));
  EXPECT_THAT(column(created.out, "payload"), ElementsAre("a"));
  EXPECT_THAT(fail({"consume", "--group", "work", "--event", "other"}), HasSubstr("other"));
  EXPECT_THAT(work().patterns, ElementsAre("job.*"));
  EXPECT_THAT(fail({"consume", "--group", "absent"}), HasSubstr("absent"));
}

TEST_F(Cli, a_configured_instance_name_also_names_the_group) {
  send("a");
  const Finished finished =
      supervisor_.cli({"consume", "--count", "1"}, {.environment = {"TUOWEI2_INSTANCE_NAME=work-01"}});
  EXPECT_THAT(finished.err, HasSubstr("joined group work as work-01"));
  EXPECT_THAT(column(finished.out, "payload"), ElementsAre("a"));
}

TEST_F(Cli, tail_replays_from_a_point_and_takes_nothing) {
  send("a");
  const Json second = send("b");
  const auto first_from = [&](const std::string& point) {
    return Json::parse(succeed({"tail", "--event", ">", "--from", point, "--count", "1"}));
  };
  EXPECT_EQ(first_from("earliest").at("payload"), "a");
  EXPECT_EQ(first_from("1h").at("payload"), "a");
  EXPECT_EQ(first_from("2001-02-03 04:05+01:00").at("payload"), "a");
  const Json by_id = first_from(second.dump());
  EXPECT_EQ(by_id.at("payload"), "b");
  EXPECT_EQ(first_from(by_id.at("timestamp")).at("payload"), "b");
  EXPECT_EQ(work().backlog, 2U);
  wait_until("the temporary groups are gone", [&] { return supervisor_.snapshot().groups.size() == 1; });
}

TEST_F(Cli, a_command_gets_the_message_as_data_and_retries_by_its_exit_status) {
  const std::string key = "$(exit 9); 'k'";
  const Json id = send("body", key);
  const Finished finished = supervisor_.cli(
      {"consume", "--group", "work", "--count", "2", "--backoff", "1ms", "--exec",
       R"(echo "$(cat)|$TUOWEI2_EVENT|$TUOWEI2_KEY|$TUOWEI2_MESSAGE_ID|$TUOWEI2_TRACE_ID"; test $TUOWEI2_RETRY_COUNT = 1)"},
      {.environment = {"TUOWEI2_KEY=stale"}});
  EXPECT_THAT(column(finished.out, "retryCount"), ElementsAre(0, 1));
  const std::string trace_id = column(finished.out, "traceId").at(0);
  EXPECT_THAT(finished.err, HasSubstr("body|job.new|" + key + "|" + id.dump() + "|" + trace_id + "\n"));
  EXPECT_EQ(work().counters.acked, 1U);
}

TEST_F(Cli, a_repeat_of_a_dead_letter_is_no_success) {
  Command command{"send", "--event", "job.new", "--payload", "a", "--dedup-id", "once"};
  succeed(command);
  consume(1, {"--exec", "exit 65"});
  command.emplace_back("--sync");
  EXPECT_THAT(fail(command), HasSubstr("group work: dead: the command ended with exit status 65"));
  succeed({"dead", "redrive", "work"});
  consume(1);
  EXPECT_THAT(succeed(command), HasSubstr("duplicate"));
}

TEST_F(Cli, a_stop_signal_lets_the_running_command_finish) {
  for (const int signal : {SIGTERM, SIGINT}) {
    send("a");
    const std::string gate = supervisor_.folder() / std::to_string(signal);
    Child consumer = supervisor_.start_cli(
        {"consume", "--group", "work", "--exec", "echo running; until test -e $GATE; do sleep 0.01; done"},
        {.environment = {"GATE=" + gate}});
    wait_until("the command runs", [&] { return consumer.err().find("running") != std::string::npos; });
    consumer.signal(signal);
    wait_until("it is leaving", [&] { return work().instances.at(0).state == "leaving"; });
    support::write_file(gate, "");
    consumer.wait_for_success();
    EXPECT_EQ(work().backlog, 0U);
  }
}

/// Waits for a command to say "started PID", and gives a descriptor that is readable once that has ended.
os::Descriptor watch_started_program(const Child& consumer) {
  constexpr std::string_view kMark = "started ";
  std::size_t at = 0;
  wait_until("the program runs", [&] { return (at = consumer.err().find(kMark)) != std::string::npos; });
  const pid_t pid = std::stoi(consumer.err().substr(at + kMark.size()));
  return os::Descriptor::checked(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "watch the program");
}

TEST_F(Cli, killing_consume_kills_the_programs_that_its_command_started) {
  for (const char* command : {"(trap '' TERM HUP IO; sleep 100 & echo started $!; wait); true",
                              "timeout 100 sh -c 'echo started $$; exec sleep 100'; true",
                              "setsid --fork sh -c 'echo started $$; exec sleep 100'; sleep 100"}) {
    send("a");
    Child consumer = supervisor_.start_cli({"consume", "--group", "work", "--exec", command});
    const os::Descriptor program = watch_started_program(consumer);
    consumer.kill();
    EXPECT_TRUE(os::wait_readable(program.get(), os::steady_now() + support::kPatience)) << command;
  }
}

TEST_F(Cli, killing_the_keeper_of_a_command_kills_the_command) {
  send("a");
  const std::string gate = supervisor_.folder() / "gate";
  Child consumer = supervisor_.start_cli(
      {"consume", "--group", "work", "--count", "1", "--exec",
       "echo started $$; until test -e $GATE; do sleep 0.01; done; kill -9 $PPID; exec sleep 100"},
      {.environment = {"GATE=" + gate}});
  const os::Descriptor program = watch_started_program(consumer);
  support::write_file(gate, "");
  EXPECT_TRUE(os::wait_readable(program.get(), os::steady_now() + support::kPatience));
  consumer.wait_for_success();
  EXPECT_EQ(work().retrying, 1U);
}

TEST_F(Cli, what_a_command_started_dies_with_a_killed_shell_and_outlives_one_that_exits) {
  const std::string gate = supervisor_.folder() / "gate";
  const auto leave_a_program = [&](const std::string& ending) {
    send("a", "");
    return supervisor_.start_cli(
        {"consume", "--group", "work", "--count", "1", "--backoff", "1h", "--exec",
         "timeout 100 sh -c 'until test -e $GATE; do sleep 0.01; done; echo survived' & "
         "echo started $!; " +
             ending},
        {.environment = {"GATE=" + gate}});
  };
  Child killed = leave_a_program("until test -e $GATE.kill; do sleep 0.01; done; kill -9 $$");
  const os::Descriptor program = watch_started_program(killed);
  support::write_file(gate + ".kill", "");
  EXPECT_TRUE(os::wait_readable(program.get(), os::steady_now() + support::kPatience));
  killed.wait_for_success();

  Child exited = leave_a_program("true");
  exited.wait_for_success();
  support::write_file(gate, "");
  wait_until("it has run on", [&] { return exited.err().find("survived") != std::string::npos; });
}

TEST_F(Cli, a_line_that_cannot_be_written_is_not_acked) {
  send("a");
  send("b", "other");
  const Finished finished = supervisor_.cli(
      {"consume", "--group", "work"}, {.prepare = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("cannot write the output"));
  EXPECT_EQ(work().backlog, 2U);
  EXPECT_EQ(work().counters.retried, 1U);
}

TEST_F(Cli, a_broken_output_costs_only_the_running_command_an_attempt) {
  send_empty(100);
  const Finished finished =
      supervisor_.cli({"consume", "--group", "work", "--exec", "true"},
                      {.prepare = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }});
  EXPECT_THAT(finished.err, HasSubstr("cannot write the output"));
  EXPECT_EQ(work().backlog, 100U);
  EXPECT_EQ(work().counters.retried, 1U);
}

TEST_F(Cli, lines_written_together_keep_each_key_in_order_and_are_acked_only_once_written) {
  constexpr int kCount = 600;
  std::string lines;
  for (int i = 0; i < kCount; ++i) {
    const std::string padding(i % 100 == 0 ? 200'000 : 0, ' ');
    lines +=
        Json{{"event", "job.new"}, {"key", i % 20}, {"payload", std::to_string(i) + padding}}.dump() + "\n";
  }
  succeed({"send", "--jsonl", "-"}, lines);
  const Finished failed =
      supervisor_.cli({"consume", "--group", "work", "--concurrency", "50", "--backoff", "1ms"},
                      {.prepare = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }});
  EXPECT_THAT(failed.err, HasSubstr("cannot write the output"));
  EXPECT_EQ(work().backlog, kCount);

  std::array<int, 20> seen{};
  for (const Json& payload : column(consume(kCount, {"--concurrency", "50"}), "payload")) {
    const int number = std::stoi(payload.get<std::string>());
    EXPECT_EQ(number / 20, seen.at(number % 20)++);
  }
  EXPECT_THAT(seen, testing::Each(kCount / 20));
  EXPECT_EQ(work().backlog, 0U);
}

TEST_F(Cli, a_closed_output_swallows_no_message) {
  send("a");
  EXPECT_EQ(supervisor_.cli({"consume", "--group", "work"}, {.prepare = [] { close(STDOUT_FILENO); }}).status,
            1);
  EXPECT_EQ(work().backlog, 1U);
}

}  // namespace
}  // namespace tuowei2::cli_tests
