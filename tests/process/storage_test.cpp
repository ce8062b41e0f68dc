#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "journal/tail.hpp"
#include "process/common.hpp"

namespace tuowei2::scene {
namespace {

/// What a supervisor that must not start says instead.
std::string refusal_to_start(support::SupervisorOptions options) {
  options.start = false;
  support::Supervisor supervisor{options};
  supervisor.launch();
  EXPECT_EQ(supervisor.process().wait(), 1);
  return supervisor.log();
}

TEST(Storage, groups_and_backlogs_outlive_a_clean_stop_and_a_kill) {
  TestScene scene;
  scene.create_group(0, {.max_retry = 9});
  for (int round = 0; round < 4; ++round) {
    scene.await(scene.start(SenderRole{.count = 500}));
    round % 2 == 0 ? scene.supervisor().stop() : scene.kill_supervisor();
    scene.supervisor().start();
    EXPECT_EQ(scene.group(0).backlog, 500U * (round + 1));
  }
  EXPECT_EQ(scene.group(0).settings.max_retry, 9U);
  scene.start(ConsumerRole{});
  EXPECT_EQ(scene.expect_sound().runs, 2000U);
}

TEST(Storage, a_clean_stop_under_load_repeats_nothing) {
  TestScene scene;
  scene.create_group(0);
  scene.start(ConsumerRole{.concurrency = 4});
  scene.start(SenderRole{.gap = 100us, .most_work = 200us, .keeps_pace = true});
  for (int round = 0; round < 3; ++round) {
    scene.wait_for_ends(scene.record().count<checker::Ended>() + 300);
    scene.supervisor().stop();
    scene.supervisor().start();
  }
  const checker::Verdict verdict = scene.expect_sound();
  EXPECT_EQ(verdict.runs, verdict.messages);
}

TEST(Storage, a_clean_stop_syncs_what_was_only_stored) {
  TestScene scene{{.keys = {{"fsync-interval", "1h"}}}};
  scene.create("all", {"x"});
  scene.client().send({.event = "x"}, kStored);
  scene.drop_client();
  scene.supervisor().stop();
  // As after a power cut, only the segments are left to believe.
  ASSERT_EQ(std::remove((scene.supervisor().persist_dir() + '/' + journal::kTailName).c_str()), 0);
  scene.supervisor().start();
  EXPECT_EQ(scene.state("all").backlog, 1U);
}

TEST(Storage, a_group_starts_at_the_earliest_message_an_id_or_a_time) {
  TestScene scene;
  scene.client().send({.event = "x", .payload = "1", .key = "k"}, kStored);
  const Receipt second = scene.client().send({.event = "x", .payload = "2", .key = "k"}, kStored);
  scene.client().send({.event = "other"}, kStored);
  std::this_thread::sleep_for(20ms);  // Timestamps may be coarse.
  const WallTime before_third = std::chrono::system_clock::now();
  std::this_thread::sleep_for(20ms);
  scene.client().send({.event = "x", .payload = "3", .key = "k"}, kStored);

  const auto replay = [&](const char* group, From from) {
    Inbox inbox;
    const auto instance =
        scene.client().subscribe({.group = group, .events = {"x"}, .from = from}, inbox.handler());
    scene.client().send({.event = "x", .payload = group, .key = "k"}, kStored);
    scene.wait_until("it is up to date",
                     [&] { return inbox.size() > 0 && inbox.payloads().back() == group; });
    return inbox.payloads();
  };
  EXPECT_THAT(replay("a", From::earliest()), ElementsAre("1", "2", "3", "a"));
  EXPECT_THAT(replay("b", From::id(second.id)), ElementsAre("2", "3", "a", "b"));
  EXPECT_THAT(replay("c", From::time(before_third)), ElementsAre("3", "a", "b", "c"));
  EXPECT_THAT(replay("d", {}), ElementsAre("d"));
}

TEST(Storage, a_seek_replays_from_disk_and_skips_only_with_force) {
  TestScene scene{{.keys = {{"segment-size", "256KB"}, {"keep-segments", "100"}, {"max-payload", "64KB"}}}};
  constexpr std::size_t kCount = 5000;
  Inbox inbox;
  auto instance = scene.client().subscribe({.group = "again", .events = {"x"}}, inbox.handler());
  for (std::size_t i = 0; i < kCount; ++i) {
    scene.client().send({.event = "x", .payload = std::to_string(i) + std::string(200, '.'), .key = "k"});
  }
  std::vector<std::string> expected = inbox.payloads(kCount);
  scene.wait_for_backlog("again", 0);
  scene.restart_supervisor();
  const StartPoint middle{.kind = StartPoint::Kind::kId, .id = inbox.letters()[1000].id};
  scene.supervisor().command(control::SeekGroup{"again", middle});
  const std::vector<std::string> replayed(expected.begin() + 1000, expected.end());
  expected.insert(expected.end(), replayed.begin(), replayed.end());
  EXPECT_TRUE(inbox.payloads(expected.size()) == expected);
  instance.close();

  scene.client().send({.event = "x"}, kStored);
  EXPECT_THAT(failure_of([&] { scene.supervisor().command(control::SeekGroup{"again"}); }),
              fails_with(TUOWEI2_NEEDS_FORCE));
  scene.supervisor().command(control::SeekGroup{.group = "again", .force = true});
  scene.restart_supervisor();
  EXPECT_EQ(scene.state("again").backlog, 0U);
}

TEST(Storage, fsync_always_confirms_and_delivers_only_what_is_durable) {
  TestScene scene{{.keys = {{"fsync", "always"}, {"fsync-interval", "1h"}}}};
  const auto durable_id = [&] { return scene.supervisor().snapshot().journal.durable_id; };
  const auto instance =
      scene.client().subscribe({.group = "safe", .events = {"x"}},
                               [&](const Delivery& delivery) { EXPECT_GE(durable_id(), delivery.id()); });
  for (int i = 0; i < 30; ++i) {
    const MessageId id = scene.client().send({.event = "x"}, kStored).id;
    EXPECT_GE(durable_id(), id);
  }
  scene.wait_for_backlog("safe", 0);
}

TEST(Storage, a_batch_becomes_durable_unasked) {
  TestScene scene;
  const MessageId id = scene.client().send({.event = "x"}, kStored).id;
  EXPECT_TRUE(support::eventually([&] { return scene.supervisor().snapshot().journal.durable_id >= id; }));
}

TEST(Storage, a_persist_dir_that_is_missing_or_no_folder_is_refused_by_name) {
  const support::TempFolder folder;
  support::write_file(folder / "file", "");
  EXPECT_THAT(refusal_to_start({.persist_dir = folder / "missing"}),
              AllOf(HasSubstr(folder / "missing"), HasSubstr("exist")));
  EXPECT_THAT(refusal_to_start({.persist_dir = folder / "file"}), HasSubstr(folder / "file"));
}

TEST(Storage, a_persist_dir_that_is_not_writable_is_refused_by_name) {
  const support::TempFolder folder;
  ASSERT_EQ(chmod(folder.path().c_str(), 0500), 0);
  // Root obeys permissions once it cannot gain this capability.
  const auto obey_permissions = [] { prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE); };
  EXPECT_THAT(refusal_to_start({.persist_dir = folder.path(), .child = {.prepare = obey_permissions}}),
              AllOf(HasSubstr(folder.path()), HasSubstr("writable")));
}

TEST(Storage, a_second_supervisor_on_one_folder_or_address_is_refused_and_harms_nothing) {
  for (const std::string& address : {std::string{}, support::free_loopback_address()}) {
    TestScene scene{{.address = address}};
    scene.create("all", {"x"});
    scene.client().send({.event = "x"}, kStored);
    const support::Supervisor& first = scene.supervisor();
    EXPECT_THAT(refusal_to_start({.persist_dir = first.persist_dir()}), HasSubstr(first.persist_dir()));
    EXPECT_THAT(refusal_to_start({.address = first.address()}), HasSubstr(first.address()));
    Client{scene.config()}.send({.event = "x"}, kDurable);
    scene.restart_supervisor();
    EXPECT_EQ(scene.state("all").backlog, 2U);
  }
}

TEST(Storage, with_no_persist_dir_it_makes_a_private_one_in_the_state_folder) {
  const support::TempFolder folder;
  support::Child supervisor{{support::program("tuowei2d"), "--set", "registry-address=" + folder / "socket"},
                            {.environment = {"XDG_STATE_HOME=" + folder / "state", "STATE_DIRECTORY="}}};
  Client client{Config{}.set("registry-address", folder / "socket").set("connect-timeout-ms", "60000")};
  client.send({.event = "x"}, kDurable);
  struct stat made{};
  ASSERT_EQ(stat((folder / "state/tuowei2").c_str(), &made), 0);
  EXPECT_EQ(made.st_mode & 0777, 0700U);
  client.close();
  supervisor.signal(SIGTERM);
  supervisor.wait_for_success();
}

TEST(Storage, with_no_persist_dir_the_state_directory_of_systemd_comes_first) {
  const support::TempFolder folder;
  support::make_folder(folder / "unit");
  support::Child supervisor{
      {support::program("tuowei2d"), "--set", "registry-address=" + folder / "socket"},
      {.environment = {"XDG_STATE_HOME=" + folder / "state", "STATE_DIRECTORY=" + folder / "unit"}}};
  Client{Config{}.set("registry-address", folder / "socket").set("connect-timeout-ms", "60000")}.connect();
  EXPECT_THAT(support::list_folder(folder / "unit"), Contains(HasSubstr(journal::kTailName)));
  supervisor.signal(SIGTERM);
  supervisor.wait_for_success();
}

}  // namespace
}  // namespace tuowei2::scene
