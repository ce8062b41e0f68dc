// Rows of the direct lane. The supervisor sleeps through them, so the subscribers get its core.
#include <fmt/core.h>

#include "stage.hpp"
#include "stamp.hpp"

namespace tuowei2::bench {
namespace {

void check_direct_shape(const Shape& shape) {
  if (shape.payload_bytes < kLeastStampedBytes || shape.senders != 1 || shape.send_rate != 0) {
    throw Error{TUOWEI2_INVALID, "a direct row has one sender, no rate and a size of at least 24"};
  }
}

DirectPublisher open_bench_ring(Client& client, const Shape& shape, const std::string& event) {
  const std::uint64_t least = 4 * std::uint64_t{shape.payload_bytes};
  return client.publish_direct(
      {.event = event,
       .ring_bytes = shape.ring_bytes != 0 ? shape.ring_bytes : std::max(least, kBenchRingBytes)});
}

void await_subscribers(DirectPublisher& publisher, std::size_t count) {
  if (!publisher.wait_for_subscribers(count, support::kPatience)) {
    throw Error{TUOWEI2_SYSTEM, "the subscribers did not join"};
  }
}

/// Writes every byte, in place.
[[gnu::always_inline]] inline void publish_stamped(DirectPublisher& publisher, std::string_view body,
                                                   std::uint64_t number) {
  auto* payload = reinterpret_cast<char*>(publisher.claim(body.size()).data());
  std::memcpy(payload, body.data(), body.size());
  write_stamp({payload, body.size()}, {number, 0});
  publisher.commit(body.size());
}

bool is_stamped(const DirectMessage& message, std::size_t payload_bytes, std::uint64_t number) {
  const std::string_view payload = message.payload();
  if (payload.size() != payload_bytes) return false;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::memcpy(&first, payload.data(), sizeof first);
  std::memcpy(&last, payload.data() + payload.size() - sizeof last, sizeof last);
  return first == number && last == ~number;
}

/// Runs `handler` on what comes, until the publisher has gone.
class Reader {
 public:
  Reader(Client& client, const std::string& event)
      : poller_{client.subscribe_direct({.events = {event}, .on_notice = [this](const DirectNotice& notice) {
                                           ended_ = notice.change != TUOWEI2_DIRECT_JOINED;
                                         }})} {}

  bool ended() const { return ended_; }
  std::size_t poll(auto&& handler) { return poller_.poll(handler, 4096, kForever); }

 private:
  bool ended_ = false;
  DirectPoller poller_;
};

Instant end_of(const Shape& shape, Instant began) {
  return shape.duration == Duration{} ? kNever : began + shape.duration;
}

}  // namespace

Report direct_stream(const Shape& shape) {
  check_direct_shape(shape);
  Stage stage{shape};
  const Shared<Instant> ended_at{shape.groups};
  std::vector<const Tally*> subscribers;
  for (Instant& end : ended_at.all()) {
    const auto subscribe = [&](Client& client, Tally& tally) {
      Reader reader{client, "bench.stream"};
      stage.wait_for_begin(tally);
      const std::size_t payload_bytes = shape.payload_bytes;
      for (std::uint64_t received = 0; !reader.ended();) {
        reader.poll([&](const DirectMessage& message) {
          if (!is_stamped(message, payload_bytes, ++received)) [[unlikely]]
            ++tally.errors;
        });
        tally.received.store(received, std::memory_order_relaxed);
      }
      end = os::steady_now();
    };
    subscribers.push_back(&stage.fork(subscribe, Core::kSupervisor));
  }
  stage.fork([&](Client& client, Tally& tally) {
    DirectPublisher publisher = open_bench_ring(client, shape, "bench.stream");
    await_subscribers(publisher, shape.groups);
    const std::string text(shape.payload_bytes, '.');
    const std::string_view body = text;
    const std::uint64_t between_clocks = 1 + (std::size_t{1} << 20) / body.size();
    const Instant end = end_of(shape, stage.wait_for_begin(tally));
    std::uint64_t sent = 0;
    while (sent < shape.count && os::steady_now() < end) {
      for (const std::uint64_t stop = std::min(shape.count, sent + between_clocks); sent < stop;) {
        publish_stamped(publisher, body, ++sent);
      }
    }
    tally.sent = sent;
  });

  const Instant began = stage.begin();
  stage.wait_until("all is read", [&] {
    return std::ranges::all_of(subscribers, [](const Tally* each) { return each->finished.load(); });
  });
  stage.end();
  Report report = stage.totals();
  for (const Tally* subscriber : subscribers) report.errors += subscriber->received != report.sent ? 1 : 0;
  const double seconds = to_seconds(std::ranges::max(ended_at.all()) - began);
  const double per_second = static_cast<double>(report.sent) / seconds;
  report.figures = {{"per_second", per_second},
                    {"seconds", seconds},
                    {"mb_per_second", per_second * static_cast<double>(shape.payload_bytes) / 1e6}};
  return report;
}

Report direct_round_trip(const Shape& shape) {
  check_direct_shape(shape);
  if (shape.groups != 1) throw Error{TUOWEI2_INVALID, "a round trip has one subscriber"};
  Stage stage{shape};
  const Shared<Duration> times{shape.count};
  const std::string body(shape.payload_bytes, '.');
  const auto echo = [&](Client& client, Tally& tally) {
    Reader pings{client, "bench.ping"};
    DirectPublisher pongs = open_bench_ring(client, shape, "bench.pong");
    await_subscribers(pongs, 1);
    stage.wait_for_begin(tally);
    for (std::uint64_t received = 0; !pings.ended();) {
      pings.poll([&](const DirectMessage& ping) {
        if (!is_stamped(ping, body.size(), ++received)) ++tally.errors;
        publish_stamped(pongs, body, received);
      });
    }
  };
  stage.fork(echo, Core::kSupervisor);
  const Tally& asker = stage.fork([&](Client& client, Tally& tally) {
    Reader pongs{client, "bench.pong"};
    DirectPublisher pings = open_bench_ring(client, shape, "bench.ping");
    await_subscribers(pings, 1);
    std::ranges::fill(times.all(), Duration{});
    const Instant end = end_of(shape, stage.wait_for_begin(tally));
    std::uint64_t received = 0;
    for (Instant answered_at{}; received < shape.count && answered_at < end && !pongs.ended();) {
      const std::uint64_t number = received + 1;
      const Instant asked_at = os::steady_now();
      publish_stamped(pings, body, number);
      while (received < number && !pongs.ended()) {
        pongs.poll([&](const DirectMessage& pong) {
          answered_at = os::steady_now();
          if (!is_stamped(pong, body.size(), ++received)) ++tally.errors;
        });
      }
      times.all()[number - 1] = answered_at - asked_at;
      tally.received.store(received, std::memory_order_relaxed);
    }
    tally.sent = pings.sent();
  });

  stage.begin();
  stage.wait_until("all are answered", [&] { return asker.finished.load(); });
  stage.end();
  Report report = stage.totals();
  report.errors += report.sent - report.received;
  if (report.received != 0) add_percentiles(report, times.all().first(report.received));
  return report;
}

}  // namespace tuowei2::bench
