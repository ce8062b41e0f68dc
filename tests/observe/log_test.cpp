#include "observe_fixture.hpp"

namespace tuowei2::observe_tests {
namespace {

TEST_F(Observe, the_four_steps_are_logged_only_while_switched_on) {
  const auto pass_one = [&](const std::string& trace_id) {
    cli({"send", "--event", "job.new", "--trace-id", trace_id, "--payload", "x"});
    cli({"consume", "--group", "work", "--instance", "one", "--count", "1"});
  };
  pass_one("before");
  EXPECT_THAT(cli({"log", "--messages", "ON"}), ContainsRegex("messages: +on"));
  pass_one("during");
  pass_one("a status=b\n");
  cli({"log", "--messages", "off"});
  pass_one("after");
  EXPECT_EQ(Json::parse(cli({"log", "--level", "DEBUG", "--json"})),
            Json({{"level", "debug"}, {"messages", true}}));
  pass_one("debugging");
  supervisor_.stop();

  const std::string log = supervisor_.log();
  for (const auto& [step, rest] : {std::pair{"RECEIVED", "- target=- status=pending"},
                                   {"ROUTED", "- target=work status=pending"},
                                   {"DELIVERED", "one target=work status=delivering"},
                                   {"ACKED", "one target=work status=acked"}}) {
    EXPECT_THAT(log, HasSubstr(std::string{"] [INFO] ["} + step +
                               "] traceId=during event=job.new messageId=2 instanceName=" + rest + "\n"));
  }
  EXPECT_THAT(log,
              AllOf(HasSubstr(R"(traceId="a status=b\n" event=)"), HasSubstr("[ACKED] traceId=debugging"),
                    Not(HasSubstr("traceId=before")), Not(HasSubstr("traceId=after"))));
}

TEST_F(Observe, a_flood_of_warnings_is_cut_short_and_counted) {
  Client client{supervisor_.client_config()};
  for (int count = 0; count < 5000; ++count) client.send({.event = "nobody.wants", .payload = "x"});
  client.flush();
  supervisor_.stop();
  int written = 0;
  int omitted = 0;
  std::istringstream lines{supervisor_.log()};
  for (std::string line; std::getline(lines, line);) {
    const std::string_view count = "[UNROUTED] omitted ";
    if (const auto at = line.find(count); at != std::string::npos)
      omitted += std::stoi(line.substr(at + count.size()));
    written += line.find("[UNROUTED] traceId=") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(omitted, written);
  EXPECT_EQ(written + omitted, 5000);
}

}  // namespace
}  // namespace tuowei2::observe_tests
