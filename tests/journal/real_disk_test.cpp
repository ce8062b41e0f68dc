// What only real files and processes can show.
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <future>
#include <thread>

#include "journal/inspect.hpp"
#include "os/mapping.hpp"
#include "rig.hpp"
#include "support/files.hpp"

namespace tuowei2::journal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(RealDisk, a_second_supervisor_or_a_repair_is_refused_by_name) {
  const support::TempFolder folder;
  const auto disk = open_disk(folder.path(), Options{}.log);
  auto repair = std::async(std::launch::async, [&] { repair_journal(folder.path()); });
  EXPECT_THAT(error_of(TUOWEI2_NAME_IN_USE, [&] { open_disk(folder.path(), Options{}.log); }),
              AllOf(HasSubstr(folder.path()), HasSubstr("another supervisor")));
  EXPECT_THAT(error_of(TUOWEI2_NAME_IN_USE, [&] { repair.get(); }), HasSubstr(folder.path()));
}

TEST(RealDisk, a_folder_without_a_journal_is_named) {
  const support::TempFolder folder;
  EXPECT_THAT(error_of(TUOWEI2_NOT_FOUND, [&] { verify_journal(folder.path()); }), HasSubstr(folder.path()));
  EXPECT_THAT(error_of(TUOWEI2_SYSTEM, [&] { verify_journal(folder / "absent"); }), HasSubstr("absent"));
}

TEST(RealDisk, files_are_for_their_owner_only) {
  const support::TempFolder folder;
  const auto disk = open_disk(folder.path(), Options{}.log);
  Rig{*disk}.open();
  const std::vector<std::string> paths = support::list_folder(folder.path());
  EXPECT_EQ(paths.size(), 7);
  for (const std::string& path : paths) {
    struct stat status{};
    ASSERT_EQ(::stat(path.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600) << path;
  }
}

TEST(RealDisk, opening_waits_for_a_segment_that_is_still_being_written) {
  const support::TempFolder folder;
  auto late_write = open_disk(folder.path(), Options{}.log)->folder().open(name_of(1), Open::kWrite);
  auto opening = std::async(std::launch::async, [&] { open_disk(folder.path(), Options{}.log); });
  EXPECT_EQ(opening.wait_for(std::chrono::milliseconds{50}), std::future_status::timeout);
  late_write.reset();
  opening.get();
}

/// Makes a system call fail on the calling thread and those that it starts, as a container's profile does.
bool forbid(std::uint32_t call, std::uint32_t cause) {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | cause),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST(RealDisk, where_io_uring_is_forbidden_plain_writes_take_over_with_one_log_line) {
  for (const std::uint32_t cause : {EPERM, ENOSYS}) {
    const std::jthread confined{[cause] {
      if (!forbid(SYS_io_uring_setup, cause)) GTEST_SKIP() << "seccomp filters are not allowed here";
      const support::TempFolder folder;
      std::vector<std::string> lines;
      const auto disk =
          open_disk(folder.path(), [&](Severity, std::string_view text) { lines.emplace_back(text); });
      EXPECT_EQ(disk->writer_name(), "plain");
      EXPECT_THAT(lines, testing::ElementsAre(HasSubstr("plain writes")));
    }};
  }
}

TEST(RealDisk, where_io_uring_is_allowed_it_is_used) {
  io_uring_params parameters{};
  const os::Descriptor ring{static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters))};
  if (!ring) GTEST_SKIP() << "io_uring is forbidden here";
  const support::TempFolder folder;
  EXPECT_EQ(open_disk(folder.path(), Options{}.log)->writer_name(), "io_uring");
}

TEST(RealDisk, the_callers_thread_takes_no_write_into_the_file_system) {
  const auto sectors_written = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_oublock;
  };
  const support::TempFolder folder;
  const auto disk = open_disk(folder.path(), Options{}.log);
  alignas(kBlockBytes) std::array<std::byte, kBlockBytes> block{};
  const std::shared_ptr<File> file = disk->folder().open(name_of(1), Open::kWrite);
  file->allocate(64 * kBlockBytes);

  const long before = sectors_written();
  for (std::uint64_t offset = 0; offset < file->size(); offset += kBlockBytes) {
    disk->start({Request::Kind::kWrite, file, offset, block,
                 [](std::int64_t result) { EXPECT_EQ(result, kBlockBytes); }});
    disk->wait();
  }
  EXPECT_EQ(sectors_written(), before);
  file->write(0, block);
  if (sectors_written() == before) GTEST_SKIP() << "the kernel does not count writes here";
}

TEST(RealDisk, a_plain_sync_reaches_the_kernel_and_reports_its_failure) {
  const std::jthread confined{[] {
    if (!forbid(SYS_fdatasync, EIO)) GTEST_SKIP() << "seccomp filters are not allowed here";
    const support::TempFolder folder;
    const auto disk = open_disk(folder.path(), Options{}.log, Writer::kPlain);
    std::int64_t result = 0;
    disk->start({.kind = Request::Kind::kSync,
                 .file = disk->folder().open("file", Open::kWrite),
                 .done = [&](std::int64_t given) { result = given; }});
    disk->wait();
    EXPECT_EQ(result, -EIO);
  }};
}

TEST(RealDisk, kill_9_under_load_loses_no_committed_message) {
  const support::TempFolder folder;
  const os::Descriptor memory = os::make_sealed_memory("committed", kBlockBytes);
  const os::Mapping page{memory.get(), kBlockBytes, os::Access::kReadWrite};
  const auto committed = layout::shared(*reinterpret_cast<MessageId*>(page.data()));
  for (MessageId round = 1; round <= 8; ++round) {
    const MessageId goal = committed + 137 * round;
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      const auto disk = open_disk(folder.path(), Options{}.log);
      Rig rig{*disk};
      rig.open(Rig::Loss::kAnything);
      for (int sent = 0; sent < 20'000; ++sent) committed = rig.send(1000);
      ::sleep(60);  // A parent that was held up must still find it alive.
      ::_exit(1);
    }
    int status = 0;
    while (committed < goal) ASSERT_EQ(::waitpid(child, &status, WNOHANG), 0);
    ::kill(child, SIGKILL);
    ::waitpid(child, &status, 0);
  }
  const auto disk = open_disk(folder.path(), Options{}.log);
  Rig rig{*disk};
  rig.open(Rig::Loss::kAnything);
  EXPECT_GT(rig->next_id(), committed);
  EXPECT_EQ(rig.live().size(), rig->next_id() - 1);
  rig.expect_live_messages_intact();
}

TEST(RealDisk, reading_beside_a_busy_journal_finds_no_false_damage) {
  const support::TempFolder folder;
  const auto disk = open_disk(folder.path(), Options{}.log);
  Rig rig{*disk};
  rig.open();
  rig.send();
  const std::jthread reader{[&](const std::stop_token& stop) {
    do {
      MessageId last = 0;
      const Report report = read_journal(folder.path(), [&](const FoundRecord& record) {
        const layout::MessageHeader* message = as_message(record.bytes);
        if (message == nullptr) return;
        EXPECT_TRUE(std::exchange(last, message->id) < message->id && is_intact(*message));
      });
      ASSERT_TRUE(report.damage.empty()) << report.damage[0].file << " " << report.damage[0].offset;
    } while (!stop.stop_requested());
  }};
  for (int sent = 0; sent < 10'000; ++sent) rig.ack(rig.send(1000));
}

}  // namespace
}  // namespace tuowei2::journal
