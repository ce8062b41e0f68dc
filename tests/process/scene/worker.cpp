// Plays one Part. It says "ready" once attached, and closes cleanly on SIGTERM or when it has sent all.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

#include "model/codec.hpp"
#include "process/scene/roles.hpp"

namespace tuowei2::scene {
namespace {

std::atomic<bool> ending{false};

void say(const char* word) { dprintf(STDOUT_FILENO, "%s\n", word); }

Post random_post(const SenderRole& role, std::mt19937_64& random) {
  const auto one_in = [&](std::uint64_t odds) { return role.varied && random() % odds == 0; };
  Post post{.key = one_in(20) ? checker::kNoKey : 1 + random() % role.keys,
            .targets = role.targets,
            .filler_bytes = static_cast<std::uint32_t>(random() % (role.most_filler_bytes + 1))};
  if (!role.varied || one_in(10)) post.script.work = Duration{random() % (role.most_work.count() + 1)};
  if (one_in(100)) post.script.failures = 1 + random() % 2;
  post.script.fatal = role.may_be_fatal && one_in(500);
  if (one_in(1000)) post.filler_bytes = 70'000 + random() % 100'000;  // Too large for the ring itself.
  if (one_in(10)) post.wait = one_in(20) ? Wait::kDurable : one_in(3) ? Wait::kHandled : Wait::kStored;
  if (role.keeps_pace && random() % 50 == 0) post.wait = Wait::kHandled;
  return post;
}

void send_stream(Client& client, Record& record, const Part& part, const SenderRole& role,
                 std::uint32_t thread) {
  constexpr std::uint64_t kLongestBurst = 16;
  constexpr std::uint32_t kMostUnhandled = 10;
  std::mt19937_64 random{role.seed * role.threads + thread};
  Poster poster{client, record, part.process};
  for (std::uint64_t sent = 0; sent < role.count && !ending;) {
    const std::uint64_t burst = std::min(role.count - sent, 1 + random() % kLongestBurst);
    for (std::uint64_t i = 0; i < burst && !ending; ++i, ++sent) poster.post(random_post(role, random));
    std::this_thread::sleep_for(role.gap * burst);
    while (role.keeps_pace && poster.unhandled() > kMostUnhandled && !ending)
      std::this_thread::sleep_for(1ms);
  }
  poster.flush();
}

void play(Client& client, Record& record, const Part& part, const SenderRole& role) {
  client.connect();
  say("ready");
  std::vector<std::jthread> others;
  for (std::uint32_t thread = 1; thread < role.threads; ++thread) {
    others.emplace_back([&, thread] { send_stream(client, record, part, role, thread); });
  }
  send_stream(client, record, part, role, 0);
}

void fork_a_child(Client& client, Subscription& instance, Record& record) {
  if (fork() != 0) return;
  const auto is_refused = [](const auto& use) {
    try {
      use();
    } catch (const Error& failure) {
      return failure.code() == TUOWEI2_FORKED;
    }
    return false;
  };
  const bool refused = is_refused([&] { client.send({.event = "all.work"}); }) &&
                       is_refused([&] { client.flush(); }) && is_refused([&] { instance.close(); });
  say(refused ? "forked" : "the child could use its parent's client");
  _exit(support::eventually([&] { return record.released(); }) ? 0 : 1);
}

void play(Client& client, Record& record, const Part& part, const ConsumerRole& role) {
  const SubscribeOptions options{.group = group_name(role.group),
                                 .events = patterns_of(role.group),
                                 .instance = role.name,
                                 .weight = role.weight,
                                 .concurrency = role.concurrency,
                                 .rate = role.rate,
                                 .heartbeat_interval = role.heartbeat_interval};
  const auto handler = [&](const Delivery& delivery) {
    return follow_script(delivery, record, role.group, part.process);
  };
  const auto run = [&](Subscription& instance, const auto& pass_time) {
    while (!ending && !instance.wait_attached(20ms)) continue;
    if (role.forks) fork_a_child(client, instance, record);
    say("ready");
    while (!ending) pass_time();
    instance.close();
  };
  if (role.polls) {
    Poller poller = client.subscribe(options);
    run(poller, [&] { poller.poll(handler, 256, 20ms); });
  } else {
    Subscription instance = client.subscribe(options, handler);
    run(instance, [&] { instance.wait_ended(20ms); });
  }
  record.add(checker::Closed{part.process});
}

void play_part() {
  std::signal(SIGTERM, [](int) { ending = true; });
  const std::string encoded = support::read_file("/dev/stdin");
  ByteView bytes = as_byte_view(encoded);
  const auto part = codec::read<Part>(bytes);
  Record record{part.record_path};
  Client client;
  std::visit([&](const auto& role) { play(client, record, part, role); }, part.role);
  client.close(support::kPatience);
}

}  // namespace
}  // namespace tuowei2::scene

int main() try { tuowei2::scene::play_part(); } catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
