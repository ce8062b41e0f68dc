// Order and limits, under failing handlers and changing membership.
#include <csignal>
#include <random>

#include "process/common.hpp"
#include "support/usage.hpp"

namespace tuowei2::scene {
namespace {

TEST(Order, prefetched_successors_wait_for_a_failing_head_while_other_keys_flow) {
  TestScene scene;
  scene.create_group(0, {.max_retry = kUnlimited, .backoff = 1ms});
  const checker::Message head = scene.post({.key = 1, .script = {.work = 5ms, .fails_until_release = true}});
  for (std::uint64_t i = 0; i < 200; ++i) scene.post({.key = i % 4 == 0 ? 1 : 2 + i % 10});
  scene.flush();
  scene.start(ConsumerRole{.concurrency = 4});
  scene.wait_for_backlog("g0", 51);
  scene.wait_until("the head has failed thrice", [&] { return scene.starts_of(head).size() > 3; });
  EXPECT_EQ(scene.group(0).backlog, 51U);
  scene.expect_sound();
}

TEST(Order, a_late_ack_stands_and_those_queued_behind_it_do_not_time_out) {
  TestScene scene;
  scene.create_group(0, {.ack_timeout = kLongestStall, .backoff = 1ms});
  scene.start(ConsumerRole{.concurrency = 2});
  scene.start(ConsumerRole{.concurrency = 2});
  scene.post({.key = 1, .script = {.work = 200ms, .waits_for_release = true}});
  for (int i = 0; i < 20; ++i) scene.post({.key = 1});
  scene.wait_until("the window has expired", [&] { return scene.group(0).counters.timed_out > 0; });
  EXPECT_EQ(scene.expect_sound().runs, 21U);
  EXPECT_EQ(scene.group(0).counters.timed_out, 1U);
  scene.supervisor().wait_for_log("TIMEOUT");
}

TEST(Order, instances_that_join_leave_and_die_share_no_key_and_the_backlog_drains_unprompted) {
  TestScene scene;
  scene.create_group(0, {.max_retry = kUnlimited});
  scene.await(scene.start(SenderRole{.count = 1500, .keys = 30, .most_work = 10ms}));
  std::mt19937 random{1};
  std::vector<Worker*> fleet;
  for (int change = 0; change < 30 && scene.group(0).backlog > 100; ++change) {
    if (fleet.size() < 2 || (fleet.size() < 5 && random() % 2 == 0)) {
      fleet.push_back(
          &scene.start(ConsumerRole{.concurrency = 1 + static_cast<std::uint32_t>(random() % 8)}));
    } else {
      std::swap(fleet[random() % fleet.size()], fleet.back());
      random() % 2 == 0 ? scene.kill(*fleet.back()) : scene.close(*fleet.back());
      fleet.pop_back();
    }
    scene.wait_for_starts(std::min<std::uint64_t>(scene.record().count<checker::Started>() + 10, 1500));
  }
  scene.expect_sound();
}

TEST(Order, healthy_keys_flow_past_very_many_blocked_ones_in_bounded_memory) {
  constexpr std::uint32_t kBlockedKeys = scaled(200'000);
  constexpr std::uint32_t kQueued = scaled(5'000'000);
  TestScene scene;
  Client& client = scene.client();
  const auto instance = client.subscribe({.group = "jam", .events = {"x"}}, [](const Delivery& delivery) {
    return delivery.key().starts_with('b') ? retry_after(1h) : ack();
  });
  for (std::uint32_t key = 0; key < kBlockedKeys; ++key)
    client.send({.event = "x", .key = "b" + std::to_string(key)});
  const Message queued{.event = "x", .payload = "0123456789", .key = "b0"};
  for (std::uint32_t i = 0; i < kQueued; ++i) client.send(queued);
  for (int key = 0; key < 1000; ++key) client.send({.event = "x", .key = "healthy" + std::to_string(key)});
  client.flush();
  scene.wait_until("all but the blocked keys have drained", [&] {
    const GroupSnapshot jam = scene.supervisor().snapshot().groups.at(0);
    return jam.backlog == kBlockedKeys + kQueued && jam.retrying == kBlockedKeys;
  });
  EXPECT_EQ(scene.state("jam").counters.acked, 1000U);
  if (!kSanitized) {
    EXPECT_LE(support::memory_bytes(scene.supervisor().process().pid()), 100U << 20);
  }
}

TEST(Order, a_message_that_crashes_its_process_alone_dies_and_its_attempts_outlive_a_restart) {
  TestScene scene;
  scene.create_group(0, {.max_retry = 2});
  const ConsumerRole role{.concurrency = 50};
  Worker* worker = &scene.start(role);
  for (std::uint64_t key = 1; key < 50; ++key)
    scene.post({.key = key, .script = {.work = 5ms, .waits_for_release = true}});
  scene.wait_for_starts(49);
  const checker::Message poison = scene.post({.key = 50, .script = {.crashes = true}});
  for (int crash = 0; crash < 3; ++crash) {
    scene.await_crash(*worker);
    scene.wait_until("the death is noticed", [&] { return scene.group(0).instances.empty(); });
    scene.restart_supervisor();
    worker = &scene.start(role, {.waits_until_ready = false});
  }
  scene.expect_sound();
  const auto letters = scene.supervisor().dead_letters("g0");
  ASSERT_EQ(letters.size(), 1U);
  EXPECT_EQ(letters[0].death.id, scene.starts_of(poison).at(0).id);
  EXPECT_EQ(letters[0].death.attempts, 3U);
}

TEST(Order, a_rate_holds_in_every_window_around_a_stall_and_is_reached) {
  constexpr std::uint32_t kRate = 200;
  TestScene scene;
  scene.record().add(checker::Limit{checker::Limit::Scope::kGroup, 0, kRate, kRate / 10, 0});
  scene.create_group(0, {.limits = {.rate = kRate}});
  Worker& consumer = scene.start(ConsumerRole{.concurrency = 4});
  scene.await(scene.start(SenderRole{.count = 100UL * kRate, .gap = 10us}));
  const auto wait_for_the_full_rate = [&] {
    const std::size_t first = scene.record().count<checker::Started>();
    scene.wait_until("half a second has nearly its share of starts", [&] {
      std::vector<Duration> times;
      for (const checker::Event& event : scene.record().history()) {
        if (std::holds_alternative<checker::Started>(event.what)) times.push_back(event.time);
      }
      std::this_thread::sleep_for(50ms);
      // The first of them may be the burst.
      constexpr std::size_t kShare = kRate / 2 * 95 / 100;
      return times.size() > first + kRate / 10 + kShare &&
             times.back() - times[times.size() - 1 - kShare] <= 500ms;
    });
  };
  wait_for_the_full_rate();
  consumer.child.stop();
  std::this_thread::sleep_for(600ms);
  consumer.child.signal(SIGCONT);
  wait_for_the_full_rate();

  scene.record().add(checker::Limit{checker::Limit::Scope::kGroup, 0, 0, 0, 0});
  scene.set("g0", {.limits = {.rate = kNoRateLimit}});
  scene.expect_sound({.late_starts = 4});
}

TEST(Order, the_keys_of_an_instance_whose_only_handler_hangs_move_to_another) {
  TestScene scene;
  scene.create_group(0, {.ack_timeout = 100ms, .backoff = 1ms});
  scene.start(ConsumerRole{.name = "hung", .heartbeat_interval = 100ms});
  const checker::Message hanging = scene.post({.key = 1, .script = {.waits_for_release = true}});
  scene.wait_for_starts(1);
  scene.start(ConsumerRole{.name = "well"});
  for (std::uint64_t i = 0; i < 200; ++i) scene.post({.key = 1 + i % 20});
  scene.flush();
  scene.wait_for_backlog("g0", 0);
  EXPECT_EQ(scene.starts_of(hanging).size(), 2U);
  EXPECT_EQ(scene.group(0).instances.at(0).state, "evicted");

  scene.record().release();
  scene.wait_until("it has rejoined", [&] { return scene.group(0).instances.at(0).state == "live"; });
  EXPECT_EQ(scene.expect_sound().runs, 202U);
}

/// Stops an instance that has been handed messages, lets another take them over, and wakes it.
const Worker& wake_an_evicted_instance(TestScene& scene, const std::function<void()>& while_stopped) {
  scene.create_group(0);
  Worker& sleeper =
      scene.start(ConsumerRole{.name = "sleeper", .concurrency = 4, .heartbeat_interval = 150ms});
  scene.client().connect();
  scene.stop(sleeper);
  for (std::uint64_t i = 0; i < 100; ++i) scene.post({.key = 1 + i % 10});
  scene.flush();
  while_stopped();
  Worker& heir = scene.start(ConsumerRole{.name = "heir"});
  scene.wait_for_backlog("g0", 0);
  scene.close(heir);

  scene.resume(sleeper);
  const checker::Message fresh = scene.post({.key = 1});
  EXPECT_EQ(scene.expect_sound().runs, 101U);
  for (const checker::Started& start : scene.record().all<checker::Started>()) {
    EXPECT_EQ(start.instance == sleeper.process, start.message == fresh);
  }
  return sleeper;
}

TEST(Order, an_instance_that_wakes_after_its_eviction_starts_nothing_stale) {
  TestScene scene;
  // Its deliveries can be recalled before that, so the heir's progress does not show an eviction.
  const auto await_eviction = [&] {
    scene.wait_until("it is evicted", [&] { return scene.group(0).instances.at(0).state == "evicted"; });
  };
  EXPECT_THAT(wake_an_evicted_instance(scene, await_eviction).child.err(), HasSubstr("evict"));
}

TEST(Order, an_instance_that_slept_through_a_restart_starts_nothing_stale) {
  TestScene scene;
  wake_an_evicted_instance(scene, [&] { scene.restart_supervisor(); });
}

}  // namespace
}  // namespace tuowei2::scene
