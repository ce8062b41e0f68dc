#include <future>

#include "process/common.hpp"

namespace tuowei2::scene {
namespace {

TEST(Sending, a_handler_sees_all_that_was_sent) {
  TestScene scene;
  std::promise<void> seen;
  const WallTime before = std::chrono::system_clock::now();
  const auto orders =
      scene.client().subscribe({.group = "orders", .events = {"order.*"}}, [&](const Delivery& got) {
        EXPECT_EQ(got.event(), "order.created");
        EXPECT_EQ(got.key(), "ORD-1");
        EXPECT_EQ(got.payload(), std::string_view("a\0b", 3));
        EXPECT_EQ(got.trace_id(), "my-trace");
        EXPECT_EQ(got.headers().size(), 2U);
        EXPECT_EQ(got.header("tenant"), "acme");
        EXPECT_EQ(got.header("empty"), "");
        EXPECT_EQ(got.retry_count(), 0U);
        EXPECT_LT(std::chrono::abs(got.timestamp() - before), kPatience);
        seen.set_value();
      });
  scene.client().send({.event = "order.created",
                       .payload = {"a\0b", 3},
                       .key = "ORD-1",
                       .trace_id = "my-trace",
                       .headers = {{"tenant", "acme"}, {"empty", ""}}});
  EXPECT_EQ(seen.get_future().wait_for(kPatience), std::future_status::ready);
}

TEST(Sending, each_level_reports_what_it_knows) {
  TestScene scene{{.keys = {{"fsync-interval", "1h"}}}};
  scene.create("absent", {"order.created"});
  Inbox inbox;
  const auto live = scene.client().subscribe({.group = "live", .events = {"order.*"}}, inbox.handler());

  const Receipt stored = scene.client().send({.event = "order.created"}, kStored);
  EXPECT_EQ(stored.target_count, 2U);
  EXPECT_EQ(stored.live_count, 1U);
  EXPECT_THAT(stored.trace_id, testing::MatchesRegex("[0-9a-f]{32}"));
  EXPECT_EQ(inbox.letters(1)[0].id, stored.id);
  EXPECT_EQ(inbox.letters(1)[0].trace_id, stored.trace_id);

  const Receipt durable = scene.client().send({.event = "order.created"}, kDurable);
  EXPECT_GT(durable.id, stored.id);
  EXPECT_GE(scene.supervisor().snapshot().journal.durable_id, durable.id);

  const Receipt handled = scene.client().send({.event = "order.paid"}, kHandled);
  EXPECT_EQ(inbox.size(), 3U);
  EXPECT_GT(handled.processing_time, 0s);
  ASSERT_EQ(handled.outcomes.size(), 1U);
  EXPECT_TRUE(handled.outcomes[0].acked());
}

TEST(Sending, handled_brings_each_groups_reply_or_reason) {
  TestScene scene;
  const auto echo = scene.client().subscribe({.group = "echo", .events = {"ask"}},
                                             [](const Delivery& got) { return ack(got.payload()); });
  const auto grump = scene.client().subscribe({.group = "grump", .events = {"ask"}},
                                              [](const Delivery&) { return fatal("not today"); });
  std::vector<std::string> outcomes;
  for (const auto& outcome : scene.client().send({.event = "ask", .payload = "hello"}, kHandled).outcomes) {
    outcomes.push_back(outcome.group +
                       (outcome.acked() ? " replied " + outcome.reply : " said " + outcome.reason));
  }
  EXPECT_THAT(outcomes, UnorderedElementsAre("echo replied hello", "grump said not today"));
}

TEST(Sending, payloads_and_replies_cross_whole_from_empty_to_the_limit) {
  constexpr std::size_t kLimit = std::size_t{8} << 20;
  TestScene scene;
  const auto echo = scene.client().subscribe({.group = "echo", .events = {"ask"}},
                                             [](const Delivery& got) { return ack(got.payload()); });
  std::string bytes(kLimit + 1, 0);
  for (std::size_t i = 0; i < bytes.size(); i += 7) bytes[i] = static_cast<char>(i / 7);
  for (const std::size_t size :
       {0UL, 1UL, 4095UL, 65'480UL, 65'536UL, 65'537UL, 1UL << 20, kLimit, kLimit, 3UL}) {
    const Bytes payload{bytes.data(), size};
    const Receipt receipt = scene.client().send({.event = "ask", .payload = payload}, kHandled);
    EXPECT_TRUE(receipt.outcomes.at(0).acked() && receipt.outcomes[0].reply == payload) << size << " bytes";
  }
  EXPECT_THAT(failure_of([&] { scene.client().send({.event = "ask", .payload = bytes}); }),
              fails_with(TUOWEI2_LIMIT, "max-payload"));
  scene.client().flush();
}

TEST(Sending, every_callback_runs_once_at_its_level) {
  TestScene scene;
  scene.create_group(0);
  scene.start(ConsumerRole{.concurrency = 4});
  const std::uint64_t count = scaled(20'000);
  for (std::uint64_t i = 0; i < count; ++i) scene.post({.key = i % 50, .wait = static_cast<Wait>(1 + i % 3)});
  scene.wait_until("all are confirmed", [&] { return scene.record().count<checker::Confirmed>() >= count; });
  scene.expect_sound();
  EXPECT_EQ(scene.record().count<checker::Confirmed>(), count);
}

TEST(Sending, threads_and_processes_keep_their_own_order_to_every_group) {
  TestScene scene;
  for (checker::Group group = 0; group < 3; ++group) scene.create_group(group, {.backoff = 1ms});
  scene.start(ConsumerRole{.group = 0, .concurrency = 8});
  scene.start(ConsumerRole{.group = 0, .concurrency = 2});
  scene.start(ConsumerRole{.group = 1, .polls = true});
  scene.start(ConsumerRole{.group = 2});
  SenderRole role{
      .count = scaled(10'000), .threads = 3, .targets = 0b111, .varied = true, .may_be_fatal = true};
  Worker& first = scene.start(role);
  role.seed = 2;
  scene.await(scene.start(role));
  scene.await(first);
  EXPECT_EQ(scene.expect_sound().messages, 6 * role.count);
}

TEST(Sending, a_send_inside_a_handler_inherits_the_trace_id) {
  TestScene scene;
  Inbox inbox;
  const auto last = scene.client().subscribe({.group = "last", .events = {"second"}}, inbox.handler());
  const auto relay = scene.client().subscribe({.group = "relay", .events = {"first"}}, [&](const Delivery&) {
    scene.client().send({.event = "second"});
  });
  const Receipt receipt = scene.client().send({.event = "first"}, kStored);
  EXPECT_EQ(inbox.letters(1)[0].trace_id, receipt.trace_id);
}

TEST(Sending, a_message_with_no_target_is_kept_counted_and_logged) {
  TestScene scene;
  EXPECT_EQ(scene.client().send({.event = "lonely.one", .payload = "x"}, kHandled).target_count, 0U);
  EXPECT_EQ(scene.supervisor().snapshot().unrouted, 1U);
  scene.supervisor().wait_for_log("lonely.one");
  Inbox inbox;
  const auto late =
      scene.client().subscribe({.group = "late", .events = {">"}, .from = From::earliest()}, inbox.handler());
  EXPECT_THAT(inbox.payloads(1), ElementsAre("x"));
}

TEST(Sending, with_no_supervisor_a_send_fails_and_a_subscriber_waits) {
  TestScene scene{{.start = false}};
  Client client{scene.config({{"connect-timeout-ms", "50"}})};
  Inbox inbox;
  const auto early = client.subscribe({.group = "early", .events = {"x"}}, inbox.handler());
  EXPECT_THAT(failure_of([&] { client.send({.event = "x", .payload = "lost"}); }),
              fails_with(TUOWEI2_NO_SUPERVISOR, scene.supervisor().address()));
  scene.supervisor().start();
  ASSERT_TRUE(early.wait_attached(kPatience));
  scene.client().send({.event = "x", .payload = "kept"}, kHandled);
  EXPECT_THAT(inbox.payloads(), ElementsAre("kept"));
}

TEST(Sending, while_the_supervisor_is_away_sends_fill_the_ring_and_errors_say_which_are_unknown) {
  TestScene scene;
  scene.create("all", {"x"});
  Client& client = scene.client();
  client.connect();
  scene.kill_supervisor();

  EXPECT_THAT(failure_of([&] { client.send({.event = "x"}, {.wait = Wait::kStored, .timeout = 20ms}); }),
              fails_with(TUOWEI2_OUTCOME_UNKNOWN));
  const std::string payload(1000, 'p');
  const Message message{.event = "x", .payload = payload};
  std::uint64_t accepted = 1;
  while (accepted < 100'000 && client.try_send(message)) ++accepted;
  EXPECT_THAT(client.try_send(message), fails_with(TUOWEI2_FULL));
  EXPECT_THAT(failure_of([&] { client.send(message, {.timeout = 20ms}); }), fails_with(TUOWEI2_NOT_SENT));
  EXPECT_THAT(failure_of([&] { client.flush(20ms); }), fails_with(TUOWEI2_OUTCOME_UNKNOWN));

  scene.supervisor().start();
  client.flush();
  EXPECT_EQ(scene.state("all").backlog, accepted);
}

TEST(Sending, a_wait_for_handled_outlives_the_supervisor) {
  TestScene scene;
  scene.create("echo", {"ask"});
  auto answer = std::async(std::launch::async, [&client = scene.client()] {
    return client.send({.event = "ask", .payload = "still there?"}, kHandled);
  });
  scene.wait_for_backlog("echo", 1);
  scene.restart_supervisor();
  scene.client().send({.event = "other"}, kStored);  // The sender is back.
  const auto echo =
      scene.client().subscribe({.group = "echo"}, [](const Delivery& got) { return ack(got.payload()); });
  EXPECT_EQ(answer.get().outcomes.at(0).reply, "still there?");
}

TEST(Sending, a_repeated_dedup_id_gets_the_first_id_also_across_restarts) {
  TestScene scene;
  scene.create("all", {">"});
  const Message message{.event = "pay", .dedup_id = "invoice-7"};
  const Receipt first = scene.client().send(message, kStored);
  const auto expect_duplicate = [&] {
    const Receipt again = scene.client().send(message, kStored);
    EXPECT_TRUE(again.duplicate);
    EXPECT_EQ(again.id, first.id);
    EXPECT_EQ(again.trace_id, first.trace_id);
    EXPECT_EQ(again.target_count, 1U);
  };
  expect_duplicate();
  scene.restart_supervisor();
  expect_duplicate();
  scene.supervisor().stop();
  scene.supervisor().start();
  expect_duplicate();
  EXPECT_FALSE(scene.client().send({.event = "refund", .dedup_id = "invoice-7"}, kStored).duplicate);
  EXPECT_EQ(scene.state("all").backlog, 2U);
}

TEST(Sending, a_repeated_request_gets_each_outcome_and_reply_of_the_first) {
  TestScene scene;
  for (const char* group : {"early", "late", "grump"}) scene.create(group, {"ask"});
  const Message request{.event = "ask", .dedup_id = "q1"};
  scene.client().connect();
  EXPECT_THAT(failure_of([&] { scene.client().send(request, {Wait::kHandled, 1ms}); }),
              fails_with(TUOWEI2_OUTCOME_UNKNOWN));
  scene.client().flush();
  scene.drop_client();
  scene.create("bystander", {"ask"});
  const auto early = scene.client().subscribe({.group = "early"}, [](const Delivery&) { return ack("one"); });
  const auto grump =
      scene.client().subscribe({.group = "grump"}, [](const Delivery&) { return fatal("no"); });
  for (const char* group : {"early", "grump"}) scene.wait_for_backlog(group, 0);

  const auto ask_again = [&] {
    const Receipt receipt = scene.client().send(request, kHandled);
    EXPECT_EQ(receipt.target_count, 3U);
    EXPECT_GE(receipt.live_count, 2U);
    std::vector<std::string> outcomes;
    outcomes.reserve(receipt.outcomes.size());
    for (const auto& outcome : receipt.outcomes)
      outcomes.push_back(outcome.group +
                         (outcome.acked() ? " replied " + outcome.reply : " said " + outcome.reason));
    EXPECT_THAT(outcomes, UnorderedElementsAre("early replied one", "late replied two", "grump said no"));
  };
  auto meanwhile = std::async(std::launch::async, ask_again);
  scene.wait_until("it waits", [&] { return scene.supervisor().snapshot().duplicates == 1; });
  const auto late = scene.client().subscribe({.group = "late"}, [](const Delivery&) { return ack("two"); });
  meanwhile.get();
  ask_again();
}

TEST(Sending, a_repeat_is_still_answered_once_the_journal_has_dropped_the_first) {
  TestScene scene{{.keys = {{"segment-size", "64KB"},
                            {"keep-segments", "1"},
                            {"max-payload", "16KB"},
                            {"dedup-window", "1h"}}}};
  const auto echo = scene.client().subscribe({.group = "echo", .events = {"ask"}},
                                             [](const Delivery&) { return ack("pong"); });
  const Message request{.event = "ask", .dedup_id = "q1"};
  const MessageId first = scene.client().send(request, kHandled).id;
  const std::string filler(16'000, 'p');
  scene.wait_until("its segment has gone", [&] {
    scene.client().send({.event = "filler", .payload = filler}, kStored);
    return scene.supervisor().snapshot().journal.first_id > first;
  });
  const Receipt again = scene.client().send(request, kHandled);
  EXPECT_EQ(again.id, first);
  EXPECT_EQ(again.outcomes.at(0).reply, "pong");
}

TEST(Sending, a_dedup_id_is_forgotten_after_the_window) {
  TestScene scene{{.keys = {{"dedup-window", "100ms"}}}};
  const Message message{.event = "pay", .dedup_id = "invoice-7"};
  const Instant sent = os::steady_now();
  scene.client().send(message, kStored);
  scene.wait_until("the id is new again", [&] { return !scene.client().send(message, kStored).duplicate; });
  EXPECT_GE(os::steady_now() - sent, 99ms);
}

}  // namespace
}  // namespace tuowei2::scene
