#pragma once

#include "cli/cli_fixture.hpp"
#include "support/http.hpp"

namespace tuowei2::observe_tests {

using cli_tests::Json;
using cli_tests::json_lines;
using support::body_of;
using support::Child;
using support::Command;
using support::connect_http;
using support::exchange_http;
using support::Finished;
using support::get_http;
using support::wait_until;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// Breaks whatever pastes it into a page, a label or a terminal.
inline const std::string kOddName = "a\"<img src=x>\\订单";

/// For a child's `prepare`; takes root.
void become_nobody();

/// A supervisor that serves HTTP, with the group `work`, which collects `job.*`.
class Observe : public testing::Test {
 protected:
  void SetUp() override { supervisor_.command(control::CreateGroup{"work", {"job.*"}}); }
  void TearDown() override {
    if (supervisor_.running()) supervisor_.stop();
  }

  /// The standard output of tuowei2-cli.
  std::string cli(const Command& arguments) const {
    const Finished finished = supervisor_.cli(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  /// Gives its id.
  std::string send(const std::string& key, const std::string& payload = "x") const {
    const std::string receipt =
        cli({"send", "--event", "job.new", "--key", key, "--payload", payload, "--json"});
    return Json::parse(receipt).at("messageId").dump();
  }

  /// An instance of `work` whose handlers never return.
  Child start_stuck_instance() {
    Child stuck = supervisor_.start_cli({"consume", "--group", "work", "--instance", "stuck", "--ack-timeout",
                                         "off", "--exec", "exec sleep 600"});
    wait_until("it has started a message", [&] { return work().counters.delivered > 0; });
    return stuck;
  }

  std::string get(const std::string& path) const { return get_http(http_, path); }
  GroupSnapshot work() const { return supervisor_.group("work"); }

  std::string http_ = support::free_loopback_address();
  support::Supervisor supervisor_{{.keys = {{"http-address", http_},
                                            {"segment-size", "1MB"},
                                            {"keep-segments", "2"},
                                            {"max-payload", "256KB"},
                                            {"allow-users", "65534"}}}};
};

}  // namespace tuowei2::observe_tests
