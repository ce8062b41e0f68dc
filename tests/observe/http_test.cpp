#include "observe_fixture.hpp"
#include "supervisor/http/server.hpp"
#include "supervisor/log.hpp"

namespace tuowei2::observe_tests {
namespace {

TEST_F(Observe, http_is_read_only_and_survives_junk) {
  EXPECT_THAT(get("/healthz"), AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("\r\n\r\nok\n")));
  EXPECT_THAT(get("/healthz?probe=1"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(body_of(exchange_http(http_, "HEAD /metrics HTTP/1.1\r\n\r\n")), "");
  EXPECT_THAT(get("/elsewhere"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(exchange_http(http_, "POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\nx"),
              StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(exchange_http(http_, "what\n\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(get("/" + std::string(20'000, 'a')), StartsWith("HTTP/1.1 431"));
  for (const std::string& range : {std::string{"0-1,0-1"}, std::string(8000, '1') + "-"}) {
    EXPECT_THAT(exchange_http(http_, "GET /healthz HTTP/1.1\r\nRange: bytes=" + range + "\r\n\r\n"),
                AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("\r\n\r\nok\n")));
  }
}

TEST_F(Observe, idle_connections_do_not_lock_a_health_check_out) {
  std::vector<os::Descriptor> idle(100);
  for (os::Descriptor& socket : idle) socket = connect_http(http_);
  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));
}

TEST(Http, the_health_check_fails_while_the_loop_is_silent) {
  supervisor::Log log{config::LogLevel::kOff, false};
  const std::string address = support::free_loopback_address();
  const supervisor::http::Server server{address, log};
  EXPECT_THAT(get_http(address, "/healthz"), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("does not answer")));
}

TEST_F(Observe, a_taken_port_stops_a_second_supervisor_but_not_a_restart) {
  support::Supervisor second{
      {.keys = {{"http-address", http_}, {"segment-size", "1MB"}, {"max-payload", "256KB"}}, .start = false}};
  second.launch();
  EXPECT_EQ(second.process().wait(), 1);
  EXPECT_THAT(second.log(), AllOf(HasSubstr(http_), HasSubstr("http-address")));

  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));
  supervisor_.kill();
  supervisor_.start();
  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));
}

TEST_F(Observe, http_shows_no_key_payload_or_reason) {
  Client client{supervisor_.client_config()};
  cli({"group", "set", "work", "--on-dead", "hold"});
  send("secret-1", "secret payload");
  send("secret-1", "secret payload");
  const auto instance =
      client.subscribe({.group = "work"}, [](const Delivery&) { return fatal("secret reason"); });
  wait_until("the key is held", [&] { return work().dead_letters == 1; });
  ASSERT_THAT(cli({"group", "info", "work"}), HasSubstr("secret reason"));
  for (const char* path : {"/", "/status.json", "/status.json?group=work", "/metrics"}) {
    EXPECT_THAT(get(path), AllOf(StartsWith("HTTP/1.1 200"), Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace tuowei2::observe_tests
