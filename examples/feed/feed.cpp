// A market data feed on the direct lane, and its three readers. Each role is a process: see `run`.
#include <fstream>
#include <iostream>
#include <random>

#include "tuowei2/tuowei2.hpp"

namespace {

using namespace std::chrono_literals;

struct Tick {
  std::int64_t price_cents;
  std::int64_t quantity;
};

/// Writes each tick straight into the ring.
void publish(tuowei2::Client& client) {
  auto feed = client.publish_direct({.event = "md.ticks.acme", .name = "feed"});
  if (!feed.wait_for_subscribers(3, 30s)) throw std::runtime_error{"start both strategies and the recorder"};
  std::minstd_rand random;
  std::int64_t price_cents = 10'000;
  for (int count = 0; count < 100'000; ++count) {
    price_cents += std::uniform_int_distribution{-1, 1}(random);
    new (feed.claim(sizeof(Tick)).data()) Tick{price_cents, 100};
    feed.commit();
  }
  std::cout << "feed: sent " << feed.sent() << " ticks\n";
}

/// Polls until the feed has gone. Returns how many ticks were missed.
std::uint64_t follow(tuowei2::Client& client, const std::string& name, tuowei2::DirectMode mode,
                     const std::function<void(const Tick&)>& on_tick) {
  bool ended = false;
  std::uint64_t missed = 0;
  const auto on_notice = [&](const tuowei2::DirectNotice& notice) {
    ended = notice.change != TUOWEI2_DIRECT_JOINED;
    missed += notice.missed;
  };
  const auto on_message = [&](const tuowei2::DirectMessage& message) {
    missed += message.missed();
    on_tick(tuowei2::from_bytes<Tick>(message.payload()));
  };
  auto ticks =
      client.subscribe_direct({.events = {"md.ticks.>"}, .name = name, .mode = mode, .on_notice = on_notice});
  while (!ended) ticks.poll(on_message, tuowei2::kForever);
  return missed;
}

/// Wants the newest price, and must never hold the feed up: `skip`.
void trade(tuowei2::Client& client, const std::string& name, int direction) {
  std::uint64_t seen = 0;
  std::int64_t last_cents = 0;
  std::int64_t position = 0;
  const std::uint64_t missed = follow(client, name, tuowei2::DirectMode::kSkip, [&](const Tick& tick) {
    if (seen++ != 0) position += direction * (tick.price_cents - last_cents);
    last_cents = tick.price_cents;
  });
  std::cout << name << ": of " << seen + missed << " ticks, missed " << missed << "; position " << position
            << '\n';
}

/// Must have every tick: `block`.
void record(tuowei2::Client& client, const std::string& path) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  std::uint64_t count = 0;
  follow(client, "recorder", tuowei2::DirectMode::kBlock, [&](const Tick& tick) {
    file << tick.price_cents << ',' << tick.quantity << '\n';
    ++count;
  });
  file.close();
  std::cout << "recorder: wrote " << count << " ticks\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string role = argc > 1 ? argv[1] : "";
  tuowei2::Client client;
  if (role == "publish") {
    publish(client);
  } else if (role == "momentum" || role == "reversion") {
    trade(client, role, role == "momentum" ? 1 : -1);
  } else if (role == "record" && argc == 3) {
    record(client, argv[2]);
  } else {
    std::cerr << "usage: feed_demo publish | momentum | reversion | record FILE\n";
    return 2;
  }
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "feed: " << failure.what() << '\n';
  return 1;
}
