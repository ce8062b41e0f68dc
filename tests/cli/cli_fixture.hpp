#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "support/supervisor.hpp"

namespace tuowei2::cli_tests {

using Json = nlohmann::json;
using support::Child;
using support::Command;
using support::Finished;
using support::wait_until;
using testing::ElementsAre;
using testing::HasSubstr;

inline std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(Json::parse(line));
  return lines;
}

/// One field of each line of JSON.
inline std::vector<Json> column(const std::string& text, const std::string& field) {
  std::vector<Json> values;
  for (const Json& line : json_lines(text)) values.push_back(line.at(field));
  return values;
}

/// A supervisor with the group `work`, which collects `job.*`.
class Cli : public testing::Test {
 protected:
  void SetUp() override { supervisor_.command(control::CreateGroup{"work", {"job.*"}}); }
  void TearDown() override { supervisor_.stop(); }

  /// Its standard output.
  std::string succeed(const Command& arguments, const std::string& input = "") const {
    const Finished finished = supervisor_.cli(arguments, {.input = input});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  /// Its standard error.
  std::string fail(const Command& arguments, const std::string& input = "") const {
    const Finished finished = supervisor_.cli(arguments, {.input = input});
    EXPECT_EQ(finished.status, 1) << finished.out << finished.err;
    return finished.err;
  }

  /// Gives the message's id.
  Json send(const std::string& payload, const std::string& key = "k") const {
    return Json::parse(succeed({"send", "--event", "job.new", "--key", key, "--payload", payload, "--json"}))
        .at("messageId");
  }

  /// With no key either.
  void send_empty(std::size_t count) const {
    std::string lines;
    while (count-- > 0) lines += "{\"event\": \"job.new\"}\n";
    succeed({"send", "--jsonl", "-"}, lines);
  }

  std::string consume(std::size_t count, const Command& more = {}) const {
    Command arguments{"consume", "--group", "work", "--count", std::to_string(count)};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return succeed(arguments);
  }

  GroupSnapshot work() const { return supervisor_.group("work"); }

  support::Supervisor supervisor_{{.keys = {{"segment-size", "1MB"}, {"max-payload", "256KB"}}}};
};

}  // namespace tuowei2::cli_tests
