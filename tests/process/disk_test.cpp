// Disks that fill or fail, and backlogs that must neither be lost nor pin them.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "journal/tail.hpp"
#include "process/common.hpp"
#include "process/mount.hpp"

namespace tuowei2::scene {
namespace {

support::Keys small_segments(const std::string& size) {
  return {{"segment-size", size}, {"keep-segments", "3"}, {"max-payload", "16KB"}};
}

/// Takes all the free space of the disk that it is on.
void write_ballast(const std::string& path) {
  const auto file =
      os::Descriptor::checked(open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600), "make ballast");
  off_t size = 0;
  for (off_t step = 1 << 20; step >= 4096; step /= 2) {
    while (size < 256 << 20 && fallocate(file.get(), 0, size, step) == 0) size += step;
  }
}

/// Its metadata is packed at the start, and has real space there. The rest of the file is a hole.
void make_ext4_image(const std::string& path) {
  for (const support::Command& command :
       {support::Command{"truncate", "-s", "96M", path},
        support::Command{"/sbin/mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-N", "512", "-E",
                         "packed_meta_blocks=1,lazy_itable_init=0,lazy_journal_init=0", path},
        support::Command{"fallocate", "-l", "6M", path}}) {
    support::Child{command}.wait_for_success();
  }
}

void fill_the_disk_and_recover(const std::string& disk) {
  support::make_folder(disk + "/journal");
  TestScene scene{{.keys = small_segments("1MB"), .persist_dir = disk + "/journal"}};
  scene.create_group(0);
  Client impatient{scene.config({{"send-timeout", "100ms"}})};
  Poster poster{impatient, scene.record(), 0};
  write_ballast(disk + "/ballast");

  const auto send_fails = [&] { return failure_of([&] { impatient.send({.event = "x"}); }); };
  scene.wait_until("sends fail for lack of space", [&] {
    const std::uint64_t refused = scene.record().count<checker::Refused>();
    for (std::uint64_t i = 0; i < 200 && scene.record().count<checker::Refused>() == refused; ++i) {
      poster.post({.key = i % 20, .filler_bytes = 1000});
    }
    return !scene.supervisor().snapshot().journal.trouble.empty() &&
           testing::Value(send_fails(), fails_with(TUOWEI2_NOT_SENT, "space"));
  });

  scene.restart_supervisor();
  scene.wait_until("sends say why again",
                   [&] { return send_fails().message().find("space") != std::string::npos; });
  EXPECT_GT(scene.group(0).backlog, 100U);
  scene.start(ConsumerRole{.concurrency = 4});
  scene.wait_for_backlog("g0", 0);
  scene.supervisor().wait_for_log("%");

  ASSERT_EQ(std::remove((disk + "/ballast").c_str()), 0);
  for (std::uint64_t i = 0; i < 5000; ++i) scene.post({.key = i % 20, .filler_bytes = 1000});
  poster.flush();
  EXPECT_EQ(scene.expect_sound().excused_repeats, 0U);
  EXPECT_EQ(scene.supervisor().snapshot().journal.trouble, "");
}

TEST(Disk, on_a_full_tmpfs_sends_fail_consumers_drain_and_all_resumes) {
  if (!may_mount()) GTEST_SKIP() << "needs the privilege to mount";
  const support::TempFolder folder;
  const Mount disk = Mount::tmpfs(folder.path(), "96m");
  ASSERT_EQ(disk.failure(), "");
  fill_the_disk_and_recover(folder.path());
}

TEST(Disk, on_a_full_ext4_sends_fail_consumers_drain_and_all_resumes) {
  if (!may_mount()) GTEST_SKIP() << "needs the privilege to mount";
  const support::TempFolder images;
  const support::TempFolder folder;
  make_ext4_image(images / "disk");
  const Mount disk{folder.path(), {"-o", "loop", images / "disk"}};
  if (!disk.failure().empty()) GTEST_SKIP() << disk.failure();
  fill_the_disk_and_recover(folder.path());
}

/// The ids in a copy of a mounted image: what a power cut would leave.
std::vector<MessageId> ids_on_the_disk_itself(const std::string& image, const support::Child& writer) {
  const support::TempFolder copies;
  const support::TempFolder folder;
  writer.stop();  // A power cut takes an instant, and a copy does not.
  support::Child{{"cp", image, copies / "disk"}}.wait_for_success();
  writer.signal(SIGCONT);
  const Mount disk{folder.path(), {"-o", "loop", copies / "disk"}};
  EXPECT_EQ(disk.failure(), "");
  // After a real power cut, the new boot id would make it ignore the tail.
  EXPECT_EQ(std::remove((folder / "journal/" + journal::kTailName).c_str()), 0);
  TestScene scene{{.keys = small_segments("8MB"), .persist_dir = folder / "journal"}};
  const std::uint64_t backlog = scene.state("all").backlog;
  Inbox inbox;
  const auto instance = scene.client().subscribe({.group = "all"}, inbox.handler());
  std::vector<MessageId> ids;
  for (const Letter& letter : inbox.letters(backlog)) ids.push_back(letter.id);
  std::ranges::sort(ids);
  return ids;
}

TEST(Disk, nothing_is_confirmed_durable_through_failed_writes_until_it_is_written_again) {
  if (!may_mount()) GTEST_SKIP() << "needs the privilege to mount";
  const support::TempFolder backing;
  const support::TempFolder folder;
  const Mount memory = Mount::tmpfs(backing.path(), "128m");
  ASSERT_EQ(memory.failure(), "");
  make_ext4_image(backing / "disk");
  const Mount disk{folder.path(), {"-o", "loop", backing / "disk"}};
  if (!disk.failure().empty()) GTEST_SKIP() << disk.failure();
  support::make_folder(folder / "journal");
  TestScene scene{{.keys = small_segments("8MB"), .persist_dir = folder / "journal"}};
  scene.create("all", {"x"});

  std::vector<MessageId> confirmed;
  const std::string payload(10'000, 'p');
  const auto send_durably = [&](Duration timeout) {
    confirmed.push_back(
        scene.client().send({.event = "x", .payload = payload}, {Wait::kDurable, timeout}).id);
  };
  send_durably(kPatience);
  // The file system has room, but the device under it now fails each write to a new block.
  write_ballast(backing / "ballast");
  scene.wait_until("the disk fails", [&] {
    for (int i = 0; i < 100 && failure_of([&] { send_durably(300ms); }).ok(); ++i) continue;
    return !scene.supervisor().snapshot().journal.trouble.empty();
  });
  EXPECT_FALSE(failure_of([&] { send_durably(300ms); }).ok());
  EXPECT_THAT(ids_on_the_disk_itself(backing / "disk", scene.supervisor().process()),
              testing::IsSupersetOf(confirmed));

  ASSERT_EQ(std::remove((backing / "ballast").c_str()), 0);
  send_durably(kPatience);
  const std::vector<MessageId> ids = ids_on_the_disk_itself(backing / "disk", scene.supervisor().process());
  EXPECT_THAT(ids, testing::IsSupersetOf(confirmed));
  EXPECT_EQ(ids.size(), scene.state("all").backlog);
}

TEST(Disk, an_absent_group_and_a_dead_letter_outlast_a_hundred_segments_without_pinning_them) {
  constexpr std::uint64_t kSegmentBytes = 256 << 10;
  TestScene scene{{.keys = small_segments("256KB")}};
  const std::uint64_t empty_bytes = support::folder_bytes(scene.supervisor().persist_dir());
  scene.create_group(0);
  scene.create_group(1);
  scene.start(ConsumerRole{.polls = true});
  scene.post({.key = 99, .script = {.fatal = true}});
  for (std::uint64_t segment = 1; segment <= 100; ++segment) {
    scene.post({.key = 1 + segment % 3, .targets = checker::only(1)});
    for (std::uint64_t i = 0; i < 64; ++i) scene.post({.key = i, .filler_bytes = kSegmentBytes / 64});
    scene.flush();
    scene.wait_for_backlog("g0", 0);
    if (segment % 20 != 0) continue;
    scene.wait_until("the old segments have gone", [&] {
      return support::folder_bytes(scene.supervisor().persist_dir()) <= empty_bytes + 8 * kSegmentBytes;
    });
  }
  scene.restart_supervisor();
  scene.start(ConsumerRole{.group = 1});
  const checker::Verdict verdict = scene.expect_sound();
  EXPECT_EQ(verdict.runs, verdict.messages);
  EXPECT_EQ(scene.group(0).dead_letters, 1U);
}

TEST(Disk, exactly_the_unacked_holes_return_after_a_restart) {
  constexpr std::uint32_t kHoles = scaled(100'000);
  TestScene scene{{.keys = small_segments("1MB")}};
  scene.create("sieve", {"acked", "hole"});
  auto acker = scene.client().subscribe({.group = "sieve", .events = {"acked"}}, [](const Delivery&) {});
  for (std::uint32_t i = 0; i < kHoles; ++i) {
    const std::string number = std::to_string(i);
    scene.client().send({.event = "hole", .payload = number, .key = number});
    for (std::uint32_t more = 0; more <= i % 3; ++more)
      scene.client().send({.event = "acked", .payload = "-1"});
  }
  scene.client().flush();
  scene.wait_for_backlog("sieve", kHoles);
  acker.close();
  scene.restart_supervisor();
  EXPECT_EQ(scene.state("sieve").backlog, kHoles);

  std::vector<int> times(kHoles);
  auto rest = scene.client().subscribe({.group = "sieve"}, [&](const Delivery& delivery) {
    ++times.at(std::stoi(std::string{delivery.payload()}));
  });
  scene.wait_for_backlog("sieve", 0);
  rest.close();
  EXPECT_EQ(std::ranges::count(times, 1), kHoles);
  EXPECT_EQ(scene.state("sieve").counters.delivered, kHoles);
}

}  // namespace
}  // namespace tuowei2::scene
