#pragma once

#include <gmock/gmock.h>

#include <csignal>

#include "support/nats_server.hpp"

namespace tuowei2::support {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// A received message, with all that must cross.
struct Copy {
  std::string event;
  std::string payload;
  std::string key;
  std::string trace_id;
  Keys headers;

  bool operator==(const Copy&) const = default;
  friend void PrintTo(const Copy& copy, std::ostream* out) {
    *out << testing::PrintToString(
        std::tuple(copy.event, copy.payload, copy.key, copy.trace_id, copy.headers));
  }
};

/// A supervisor, its bridge, and a group "sink" that gets every message.
class Host {
 public:
  Host(std::string name, std::string url, Command arguments, Keys keys = {})
      : name_{std::move(name)},
        url_{std::move(url)},
        arguments_{std::move(arguments)},
        supervisor_{{.keys = std::move(keys)}},
        client_{supervisor_.client_config({{"connect-timeout-ms", "60000"}, {"send-timeout", "60s"}})} {}
  Host(const Host&) = delete;
  ~Host() {
    if (bridge_ && testing::Test::HasFailure()) std::cerr << name_ << "'s bridge:\n" << logs();
  }

  Supervisor& supervisor() { return supervisor_; }
  Client& client() { return client_; }
  Child& bridge() { return *bridge_; }
  std::string logs() const { return earlier_logs_ + bridge_->err(); }

  /// Kills the one before.
  void launch() {
    if (bridge_) {
      EXPECT_TRUE(!bridge_->wait_for({}) || bridge_->wait() == 0 || bridge_->wait() == 128 + SIGKILL)
          << logs();
      earlier_logs_ = logs();
    }
    bridge_.emplace(bridge_command(supervisor_, url_, name_, arguments_));
  }

  void start() {
    launch();
    for (const std::string direction : {"export", "import"}) {
      if (std::ranges::count(arguments_, "--" + direction) != 0)
        await_log(*bridge_, direction + " is running");
    }
  }

  void stop() {
    bridge_->signal(SIGTERM);
    bridge_->wait_for_success();
  }

  GroupSnapshot exports() const { return supervisor_.group("bridge-" + name_); }
  void await_exported() const {
    ASSERT_TRUE(eventually([&] { return exports().backlog == 0; }));
  }

  void send(const Copy& copy) {
    Message message{copy.event, copy.payload, copy.key, copy.trace_id};
    for (const auto& [name, value] : copy.headers) message.headers.push_back({name, value});
    client_.send(message, {.wait = Wait::kStored});
  }

  /// The journal's next `count` messages, from its first on.
  std::vector<Copy> receive(std::size_t count) {
    if (!sink_) sink_ = client_.subscribe({.group = "sink", .events = {">"}, .from = From::earliest()});
    std::vector<Copy> all;
    const auto keep = [&](const Delivery& got) {
      Copy& copy = all.emplace_back(Copy{std::string{got.event()}, std::string{got.payload()},
                                         std::string{got.key()}, std::string{got.trace_id()}});
      for (const Header& header : got.headers()) copy.headers.emplace_back(header.name, header.value);
    };
    while (all.size() < count && sink_->poll(keep, count - all.size(), kPatience) != 0) continue;
    return all;
  }

  std::vector<std::string> payloads(std::size_t count) {
    std::vector<std::string> all;
    for (const Copy& copy : receive(count)) all.push_back(copy.payload);
    return all;
  }

 private:
  std::string name_;
  std::string url_;
  Command arguments_;
  Supervisor supervisor_;
  Client client_;
  std::optional<Poller> sink_;
  std::string earlier_logs_;
  std::optional<Child> bridge_;
};

}  // namespace tuowei2::support
