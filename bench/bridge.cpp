// The bridge against a plain nats.c client, in turns on one server. Each drains a backlog that is already
// there.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "common/command.hpp"
#include "support/nats_server.hpp"

namespace tuowei2::bench {
namespace {

using namespace std::chrono_literals;
using bridge::Into;
using bridge::must;
using support::NatsClient;

constexpr const char* kSubject = "tuowei2.bench.work";
constexpr int kWindow = 2048;  // As the bridge has.
constexpr int kFetch = 8192;

struct Load {
  std::uint64_t count;
  std::uint64_t keys;
  std::string payload;

  std::string key(std::uint64_t number) const {
    return keys == 0 ? "" : fmt::format("key-{}", number % keys);
  }
  double rate_since(Instant start) const {
    return static_cast<double>(count) / std::chrono::duration<double>{os::steady_now() - start}.count();
  }
};

void expect_count(std::string_view where, std::uint64_t found, const Load& load) {
  if (found == load.count) return;
  throw Error{TUOWEI2_DAMAGED, fmt::format("{} has {} messages, not {}", where, found, load.count)};
}

/// Polls seldom, to leave the cores to the work.
void await(const std::function<bool()>& done) {
  const Instant deadline = os::steady_now() + 10min;
  while (!done()) {
    if (os::steady_now() > deadline) throw Error{TUOWEI2_SYSTEM, "the bridge has stalled"};
    std::this_thread::sleep_for(5ms);
  }
}

enum class Headers : std::uint8_t { kNone, kAsTheBridge };

double publish_plainly(const NatsClient& client, const Load& load, Headers headers) {
  client.create_stream();
  jsOptions options;
  jsOptions_Init(&options);
  options.PublishAsync.MaxPending = kWindow;
  options.PublishAsync.StallWait = 60'000;
  bridge::JetStream jetstream;
  must(natsConnection_JetStream(Into{jetstream}, client.connection(), &options), "use JetStream");
  const Instant start = os::steady_now();
  for (std::uint64_t i = 0; i < load.count; ++i) {
    natsMsg* message = nullptr;
    must(natsMsg_Create(&message, kSubject, nullptr, load.payload.data(),
                        static_cast<int>(load.payload.size())),
         "make a message");
    if (headers == Headers::kAsTheBridge) {
      natsMsgHeader_Set(message, "Nats-Msg-Id", fmt::format("a:{:x}:{:016x}", i, i).c_str());
      natsMsgHeader_Set(message, "Tuowei2-Origin", "a");
      natsMsgHeader_Set(message, "Tuowei2-Trace-Id", fmt::format("{:032x}", i).c_str());
      if (load.keys != 0) natsMsgHeader_Set(message, "Tuowei2-Key", load.key(i).c_str());
    }
    must(js_PublishMsgAsync(jetstream.get(), &message, nullptr), "publish");
  }
  must(js_PublishAsyncComplete(jetstream.get(), nullptr), "await the acks");
  const double rate = load.rate_since(start);
  expect_count("the stream", client.stored_count(), load);
  client.delete_stream();
  return rate;
}

/// A durable consumer that acks once for each fetch.
double consume_plainly(const NatsClient& client, const Load& load) {
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Durable = "plain";
  config.AckPolicy = js_AckAll;
  config.MaxAckPending = 4L * kFetch;
  must(js_AddConsumer(nullptr, client.jetstream(), NatsClient::kStream, &config, nullptr, nullptr),
       "add a consumer");
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Stream = NatsClient::kStream;
  options.Consumer = config.Durable;
  bridge::NatsSubscription subscription;
  must(js_PullSubscribe(Into{subscription}, client.jetstream(), "tuowei2.>", config.Durable, nullptr,
                        &options, nullptr),
       "subscribe");
  const Instant start = os::steady_now();
  for (std::uint64_t left = load.count; left != 0;) {
    natsMsgList list{};
    must(natsSubscription_Fetch(&list, subscription.get(),
                                static_cast<int>(std::min<std::uint64_t>(left, kFetch)), 60'000, nullptr),
         "fetch");
    must(natsMsg_Ack(list.Msgs[list.Count - 1], nullptr), "ack");
    left -= list.Count;
    natsMsgList_Destroy(&list);
  }
  return load.rate_since(start);
}

/// From the bridge's start, until `done`.
double time_bridge(const support::Command& command, const Load& load, const std::function<bool()>& done) {
  const Instant start = os::steady_now();
  support::Child bridge{command};
  await([&] { return done() || !bridge.running(); });
  const double rate = load.rate_since(start);
  bridge.signal(SIGTERM);
  bridge.wait_for_success();
  return rate;
}

double export_by_bridge(const support::NatsServer& server, const NatsClient& client, const Load& load) {
  client.create_stream();
  const support::Supervisor host;
  host.command(control::CreateGroup{"bridge-a", {"bench.*"}});
  Client sender{host.client_config()};
  for (std::uint64_t i = 1; i <= load.count; ++i) {
    const std::string key = load.key(i);
    const Message message{.event = "bench.work", .payload = load.payload, .key = key};
    i < load.count ? sender.send(message) : void(sender.send(message, {.wait = Wait::kDurable}));
  }
  const double rate = time_bridge(bridge_command(host, server.url(), "a", {"--export", "bench.*"}), load,
                                  [&] { return host.group("bridge-a").backlog == 0; });
  expect_count("the stream", client.stored_count(), load);
  return rate;
}

double import_by_bridge(const support::NatsServer& server, const Load& load) {
  const support::Supervisor host;
  host.command(control::CreateGroup{"sink", {"bench.*"}});
  const double rate = time_bridge(bridge_command(host, server.url(), "b", {"--import", ">"}), load, [&] {
    if (host.group("sink").backlog < load.count) return false;
    const JournalSnapshot journal = host.snapshot().journal;
    return journal.durable_id == journal.last_id;
  });
  expect_count("the importing host", host.group("sink").backlog, load);
  return rate;
}

void compare(const tools::Arguments& given) {
  const Load load{given.parsed("--count", config::parse_count, 1, 1'000'000'000).value_or(200'000),
                  given.parsed("--keys", config::parse_count, 0, 1'000'000'000).value_or(10'000),
                  std::string(given.parsed("--size", config::parse_size, 0, 1'000'000).value_or(128), 'x')};
  const std::uint64_t rounds = given.parsed("--rounds", config::parse_count, 1, 1000).value_or(3);
  const support::NatsServer server;
  const NatsClient client{server};
  fmt::print("{:>10}{:>10}{:>7}{:>10}{:>7}{:>12}{:>10}{:>7}   (messages/s)\n", "export", "plain", "ratio",
             "bare", "ratio", "import", "plain", "ratio");
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const double bare = publish_plainly(client, load, Headers::kNone);
    const double published = publish_plainly(client, load, Headers::kAsTheBridge);
    const double exported = export_by_bridge(server, client, load);
    // Whoever reads first may warm the server's cache for the other.
    double consumed = round % 2 == 0 ? consume_plainly(client, load) : 0;
    const double imported = import_by_bridge(server, load);
    if (round % 2 != 0) consumed = consume_plainly(client, load);
    client.delete_stream();
    fmt::print("{:>10.0f}{:>10.0f}{:>7.2f}{:>10.0f}{:>7.2f}{:>12.0f}{:>10.0f}{:>7.2f}\n", exported, published,
               exported / published, bare, exported / bare, imported, consumed, imported / consumed);
    std::fflush(stdout);
  }
}

tools::Command describe_bridge_bench() {
  return {
      "tuowei2-bridge-bench",
      "Compares the bridge with a plain nats.c client, on a private nats-server. `plain` publishes the same "
      "headers, and `bare` none.",
      "tuowei2-bridge-bench --count 500000 --size 1KB",
      {{"--count", "N", "Messages in each run (default 200000)"},
       {"--size", "SIZE", "Of each payload (default 128)"},
       {"--keys", "N", "Distinct keys, or 0 for none (default 10000)"},
       {"--rounds", "N", "Default 3"}},
      compare};
}

}  // namespace
}  // namespace tuowei2::bench

int main(int argc, char** argv) {
  return tuowei2::tools::run_program(tuowei2::bench::describe_bridge_bench, argc, argv);
}
