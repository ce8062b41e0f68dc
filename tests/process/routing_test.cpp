#include <map>

#include "process/common.hpp"

namespace tuowei2::scene {
namespace {

bool has_group(TestScene& scene, const std::string& name) {
  return std::ranges::count(scene.supervisor().snapshot().groups, name, &GroupSnapshot::name) != 0;
}

/// Sends one message for each key, and returns which instance ran it.
std::map<std::uint64_t, checker::Instance> owners_of_keys(TestScene& scene, std::uint64_t keys) {
  std::map<checker::Message, std::uint64_t> sent;
  for (std::uint64_t key = 1; key <= keys; ++key) sent[scene.post({.key = key})] = key;
  scene.flush();
  scene.wait_for_backlog("g0", 0);
  std::map<std::uint64_t, checker::Instance> owners;
  for (const checker::Started& start : scene.record().all<checker::Started>()) {
    if (sent.contains(start.message)) owners[sent[start.message]] = start.instance;
  }
  return owners;
}

TEST(Routing, wildcards_choose_the_groups_and_each_gets_one_copy) {
  TestScene scene;
  const std::map<std::string, std::vector<std::string>> patterns{{"exact", {"order.created"}},
                                                                 {"one", {"order.*"}},
                                                                 {"rest", {"order.>"}},
                                                                 {"twice", {"*.created", "order.created"}}};
  std::map<std::string, Inbox> inboxes;
  std::vector<Subscription> instances;
  instances.reserve(patterns.size());
  for (const auto& [group, events] : patterns) {
    instances.push_back(
        scene.client().subscribe({.group = group, .events = events}, inboxes[group].handler()));
  }
  for (const char* event : {"order", "order.created", "order.line.added", "user.created", "order.paid"}) {
    scene.client().send({.event = event, .payload = event}, kHandled);
  }
  EXPECT_THAT(inboxes["exact"].payloads(), ElementsAre("order.created"));
  EXPECT_THAT(inboxes["one"].payloads(), ElementsAre("order.created", "order.paid"));
  EXPECT_THAT(inboxes["rest"].payloads(), ElementsAre("order.created", "order.line.added", "order.paid"));
  EXPECT_THAT(inboxes["twice"].payloads(), ElementsAre("order.created", "user.created"));
}

TEST(Routing, a_durable_group_collects_while_absent_and_a_temporary_one_goes) {
  TestScene scene;
  scene.client().subscribe({.group = "durable", .events = {"x"}}).close();
  scene.client().subscribe({.group = "temporary", .events = {"x"}, .temporary = true}).close();
  scene.wait_until("the temporary group has gone", [&] { return !has_group(scene, "temporary"); });
  EXPECT_EQ(scene.client().send({.event = "x", .payload = "kept"}, kStored).target_count, 1U);
  Inbox inbox;
  const auto back = scene.client().subscribe({.group = "durable"}, inbox.handler());
  EXPECT_FALSE(back.created_group());
  EXPECT_THAT(inbox.payloads(1), ElementsAre("kept"));
}

TEST(Routing, a_temporary_group_with_a_live_instance_outlives_a_restart) {
  TestScene scene;
  Inbox inbox;
  const auto tail =
      scene.client().subscribe({.group = "tail", .events = {"x"}, .temporary = true}, inbox.handler());
  scene.client().connect();
  scene.kill_supervisor();
  scene.client().send({.event = "x", .payload = "meanwhile"});
  scene.supervisor().start();
  EXPECT_THAT(inbox.payloads(1), ElementsAre("meanwhile"));
}

TEST(Routing, configured_groups_collect_from_the_start) {
  TestScene scene{
      {.yaml = "tuowei2:\n  groups:\n    inventory:\n      events: [order.*]\n      rate: 300\n"}};
  EXPECT_EQ(scene.client().send({.event = "order.created"}, kStored).target_count, 1U);
  EXPECT_EQ(scene.state("inventory").settings.limits.rate, 300);
}

TEST(Routing, deleting_a_group_needs_force_for_a_backlog_and_ends_its_instances) {
  TestScene scene;
  Poller idle = scene.client().subscribe({.group = "doomed", .events = {"x"}});
  scene.client().send({.event = "x"}, kStored);
  EXPECT_THAT(failure_of([&] { scene.supervisor().command(control::DeleteGroup{"doomed"}); }),
              fails_with(TUOWEI2_NEEDS_FORCE));
  scene.supervisor().command(control::DeleteGroup{"doomed", true});
  EXPECT_THAT(failure_of([&] { idle.wait_ended(kPatience); }), fails_with(TUOWEI2_NOT_FOUND, "doomed"));
  scene.restart_supervisor();
  EXPECT_FALSE(has_group(scene, "doomed"));
}

TEST(Routing, a_name_gives_its_group_and_a_second_holder_waits_for_the_first) {
  TestScene scene;
  const SubscribeOptions options{.events = {"x"}, .instance = "inventory-service-01"};
  Poller first = scene.client().subscribe(options);
  EXPECT_EQ(first.group(), "inventory-service");
  const std::jthread leaver{[&] {
    std::this_thread::sleep_for(100ms);
    first.close();
  }};
  const Poller second = scene.client().subscribe(options);
  EXPECT_TRUE(second.attached());
  EXPECT_EQ(scene.state("inventory-service").instances.size(), 1U);
}

TEST(Routing, a_second_holder_of_a_name_is_refused_if_the_first_stays) {
  TestScene scene;
  const SubscribeOptions options{.events = {"x"}, .instance = "inventory-01"};
  const Poller first = scene.client().subscribe(options);
  EXPECT_THAT(failure_of([&] { scene.client().subscribe(options).wait_ended(kPatience); }),
              fails_with(TUOWEI2_NAME_IN_USE, "inventory-01"));
  EXPECT_TRUE(first.attached());
}

TEST(Routing, a_message_waits_for_an_instance_that_declared_it_or_dies_with_its_pattern) {
  TestScene scene;
  scene.create("shop", {"paid", "shipped", "returned"});
  Inbox paid;
  Inbox shipped;
  const auto first = scene.client().subscribe({.group = "shop", .events = {"paid"}}, paid.handler());
  for (const char* event : {"shipped", "returned", "paid"}) {
    scene.client().send({.event = event, .payload = event, .key = event});
  }
  EXPECT_THAT(paid.payloads(1), ElementsAre("paid"));
  EXPECT_THAT(scene.state("shop").held_back_by, Contains(HasSubstr("shipped")));
  scene.supervisor().wait_for_log("no live instance has declared");

  const auto second = scene.client().subscribe({.group = "shop", .events = {"shipped"}}, shipped.handler());
  EXPECT_THAT(shipped.payloads(1), ElementsAre("shipped"));
  scene.supervisor().command(control::SetGroup{.group = "shop", .remove_patterns = {"returned"}});
  scene.wait_for_backlog("shop", 0);
  EXPECT_EQ(scene.supervisor().dead_letters("shop").size(), 1U);
}

TEST(Routing, keyless_messages_follow_the_weights) {
  TestScene scene;
  Inbox light;
  Inbox heavy;
  const auto one = scene.client().subscribe({.group = "pool", .events = {"x"}, .weight = 1}, light.handler());
  const auto three =
      scene.client().subscribe({.group = "pool", .events = {"x"}, .weight = 3}, heavy.handler());
  // One at a time, so that both have room. An instance that the scheduler holds back is rightly passed over
  // for a while, which spoils that round.
  std::size_t sent = 0;
  scene.wait_until("a round is shared one to three", [&] {
    const std::size_t before = light.size();
    for (int i = 0; i < 400; ++i, ++sent) scene.client().send({.event = "x"}, kHandled);
    return testing::Value(light.size() - before, AllOf(testing::Ge(98U), testing::Le(102U)));
  });
  EXPECT_EQ(light.size() + heavy.size(), sent);
}

TEST(Routing, keys_spread_by_weight_stay_put_and_move_only_when_they_must) {
  constexpr std::uint64_t kKeys = 2000;
  TestScene scene;
  scene.create_group(0);
  const Worker& light = scene.start(ConsumerRole{.name = "light"});
  scene.start(ConsumerRole{.name = "heavy", .weight = 3});
  const auto share_of = [](const auto& owners, const Worker& worker) {
    return std::ranges::count_if(owners, [&](const auto& owner) { return owner.second == worker.process; });
  };
  const auto first = owners_of_keys(scene, kKeys);
  EXPECT_NEAR(share_of(first, light), kKeys * 0.25, kKeys * 0.07);
  EXPECT_TRUE(owners_of_keys(scene, kKeys) == first);

  Worker& newcomer = scene.start(ConsumerRole{.name = "new"});
  const auto second = owners_of_keys(scene, kKeys);
  EXPECT_NEAR(share_of(second, newcomer), kKeys * 0.2, kKeys * 0.07);
  for (const auto& [key, owner] : second) ASSERT_TRUE(owner == first.at(key) || owner == newcomer.process);
  scene.close(newcomer);
  EXPECT_TRUE(owners_of_keys(scene, kKeys) == first);
  scene.expect_sound();
}

}  // namespace
}  // namespace tuowei2::scene
