#include <random>

#include "lane.hpp"
#include "os/socket.hpp"
#include "support/soak.hpp"

namespace tuowei2::direct_tests {
namespace {

void busy_wait(Duration time) {
  for (const Instant end = os::steady_now() + time; os::steady_now() < end;) os::relax();
}

/// Each ping is timed around the moment at which the other side stops spinning, and some around the end of
/// its nap. A lost wake-up leaves one unanswered.
void ping_around_sleep(Client& client,
                       const std::function<void(DirectPoller&, const std::function<void()>&)>& read) {
  const std::uint64_t most = support::is_soak() ? 500'000 : 10'000;  // A million over the two ways to wait.
  const Instant enough = support::is_soak() ? kNever : os::steady_now() + 2s;
  DirectPoller poller = client.subscribe_direct({.events = {"ping"}});
  DirectPublisher pings = client.publish_direct({.event = "ping"});
  std::atomic<std::uint64_t> answered = 0;
  const std::jthread reader{[&](const std::stop_token& stop) {
    const std::stop_callback wake{stop, [&] { poller.interrupt(); }};
    while (!stop.stop_requested()) read(poller, [&] { ++answered; });
  }};
  std::mt19937 random{5};
  for (std::uint64_t sent = 1; sent <= most && os::steady_now() < enough; ++sent) {
    busy_wait(Duration{random() % 70'000} + (sent % 100 == 0 ? 1050us : 0us));
    pings.send("");
    const Instant deadline = os::steady_now() + kPatience;
    for (os::Spinner spinner{os::Idle::kSpin}; answered != sent; spinner.spin()) {
      ASSERT_TRUE(os::steady_now() < deadline) << "ping " << sent << " woke nobody";
    }
  }
}

TEST_F(Direct, no_wake_up_is_lost_on_a_sleeping_poll) {
  ping_around_sleep(client_, [](DirectPoller& poller, const std::function<void()>& answer) {
    poller.poll([&](const DirectMessage&) { answer(); }, 9, kForever);
  });
}

TEST_F(Direct, no_wake_up_is_lost_on_the_descriptor) {
  ping_around_sleep(client_, [](DirectPoller& poller, const std::function<void()>& answer) {
    os::wait_readable(poller.descriptor(), kNever);
    poller.poll([&](const DirectMessage&) { answer(); });
  });
}

TEST_F(Direct, the_descriptor_tells_of_earlier_messages_and_of_notices_and_then_falls_quiet) {
  DirectPublisher feed = publish(0);
  Listener listener{client_, {.events = {"md.a"}}};
  feed.send("x");
  const int descriptor = listener.poller.descriptor();
  EXPECT_TRUE(os::wait_readable(descriptor, Instant{}));
  EXPECT_THAT(listener.hear(2), ElementsAre("md.a joined", "md.a#1=x"));
  wait_until("it is quiet", [&] {
    listener.hear(0);
    return !os::wait_readable(descriptor, os::steady_now() + 20ms);
  });
  feed.close();
  EXPECT_TRUE(os::wait_readable(descriptor, os::steady_now() + kPatience));
  EXPECT_THAT(listener.hear(1), ElementsAre("md.a left"));
}

TEST_F(Direct, a_publisher_that_sleeps_on_a_full_ring_is_woken_by_a_read) {
  DirectPoller poller = client_.subscribe_direct({.events = {"md.a"}});
  DirectPublisher feed = publish(1);
  constexpr int kCount = 200;
  const std::jthread sender{[&] {
    const std::string large(kSmallRing / 2, '.');
    for (int count = 0; count < kCount; ++count) feed.send(large, 2 * kPatience);
  }};
  std::mt19937 random{7};
  for (int count = 0; count < kCount; ++count) {
    const auto dawdle = [&](const DirectMessage&) {
      busy_wait(Duration{random() % (count % 8 == 0 ? 3'000'000 : 100'000)});
    };
    wait_until("the next message comes", [&] { return poller.poll(dawdle, 1, 10ms) == 1; });
  }
}

}  // namespace
}  // namespace tuowei2::direct_tests
