#include "observe_fixture.hpp"

namespace tuowei2::observe_tests {
namespace {

TEST_F(Observe, top_gives_rates_and_what_holds_each_group_back) {
  supervisor_.command(control::CreateGroup{"absent", {"job.*"}});
  Client client{supervisor_.client_config()};
  for (int count = 0; count < 20'000; ++count) client.send({.event = "job.new", .payload = "x"});
  client.flush();
  const auto instance =
      client.subscribe({.group = "work", .rate = 200}, [](const Delivery&) { return ack(); });

  Json groups;
  wait_until("top sees acks", [&] {
    groups = Json::parse(cli({"top", "--json", "--interval", "50ms"})).at("groups");
    return groups.at(1).at("ackedPerSecond") > 0;
  });
  EXPECT_LE(groups.at(1).at("ackedPerSecond"), 1000);
  EXPECT_GT(groups.at(1).at("gatedShare"), 0);
  EXPECT_EQ(groups.at(1).at("sentPerSecond"), 0);
  EXPECT_EQ(groups.at(0).at("backlog"), 20'000);
  EXPECT_THAT(cli({"top", "--interval", "50ms"}),
              ContainsRegex("absent +0 +0 +0 +20.0k[^\n]*\n  held back: it has no live instance"));
}

TEST_F(Observe, top_draws_on_a_terminal_and_outlives_a_restart) {
  supervisor_.command(control::CreateGroup{kOddName, {"job.*"}});
  const auto tmux = [&](Command arguments) {
    arguments.insert(arguments.begin(), {"tmux", "-u", "-S", supervisor_.folder() / "tmux"});
    return support::run(arguments);
  };
  const Child server{{"tmux", "-D", "-f", "/dev/null", "-S", supervisor_.folder() / "tmux"}};
  wait_until("tmux listens",
             [&] { return tmux({"-N", "set-option", "-g", "remain-on-exit", "on"}).status == 0; });
  // tmux does not always learn the status of its own child, so a shell reports it.
  tmux({"-N", "new-session", "-d", "-x", "100", "-y", "20", "sh", "-c",
        R"("$@"; echo "ended with $?"; read -r _)", "sh", support::program("tuowei2-cli"), "top",
        "--interval", "50ms", "--registry-address", supervisor_.address()});
  const auto wait_for_screen = [&](const std::string& text) {
    wait_until("top shows " + text,
               [&] { return tmux({"capture-pane", "-p"}).out.find(text) != std::string::npos; });
  };
  wait_for_screen(kOddName);
  supervisor_.kill();
  wait_for_screen("out of date");
  supervisor_.start();
  send("k");
  wait_for_screen("held back: it has no live instance");
  tmux({"send-keys", "s"});
  wait_for_screen("by backlog");
  tmux({"send-keys", "q"});
  wait_for_screen("ended with 0");
}

}  // namespace
}  // namespace tuowei2::observe_tests
