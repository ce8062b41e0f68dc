// Random histories with every disk fault. JOURNAL_SEED=N replays one, and JOURNAL_RUNS=N runs more.
#include <cstdlib>
#include <random>

#include "journal/inspect.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

class History {
 public:
  explicit History(std::uint64_t seed) : random_{seed}, disk_{seed}, rig_{disk_} {
    disk_.faults().delay = static_cast<double>(below(10)) / 10;
    has_faults_ = below(2) == 0;
  }

  void run() {
    for (int life = 0; life < 6 && !testing::Test::HasFailure(); ++life) {
      reconfigure();
      try {
        disk_.crash_after(below(2) == 0 ? 0 : 1 + below(below(3) == 0 ? 12 : 200));
        rig_.open(loss_);
        loss_ = Rig::Loss::kNothingStored;
        for (std::uint64_t steps = below(600); steps != 0; --steps) step();
        if (below(6) == 0) close();
      } catch (const SimulatedCrash&) {
        rig_.crash();
      } catch (const Error& error) {
        ASSERT_TRUE(has_faults_ && error.code() == TUOWEI2_SYSTEM) << error.what();
      }
      end_life();
    }
    disk_.faults().failed_sync = disk_.faults().failed_write = 0;
    rig_.open(loss_);
    rig_.expect_live_messages_intact();
    rig_.settle();
    rig_.expect_live_messages_intact();
    EXPECT_TRUE(read_journal(disk_.folder(), [](const FoundRecord&) {}).damage.empty());
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  void reconfigure() {
    rig_.options.segment_bytes = (16 * kKiB) << below(4);
    rig_.options.keep_segments = 1 + below(3);
    rig_.options.fsync_always = below(4) == 0;
    rig_.options.max_payload_bytes = below(200) * kKiB;
    disk_.faults().failed_sync = has_faults_ ? 0.04 : 0;
    disk_.faults().failed_write = has_faults_ ? 0.02 : 0;
  }

  void step() {
    const std::uint64_t choice = below(100);
    if (choice < 40) {
      rig_.try_send(below(100) == 0 ? 40 + 8 * below(20'000) : 40 + 8 * below(150));
    } else if (choice < 65 && !rig_.live().empty()) {
      rig_.ack(any_live_id(), below(200) == 0 ? below(20'000) : 0);
    } else if (choice < 70 && !rig_.live().empty()) {
      const MessageId id = any_live_id();
      const Lookup lookup = below(4) == 0 ? rig_->fetch(id) : rig_->find(id);
      ASSERT_TRUE(lookup.is_loading() ||
                  (lookup.message && lookup.message->id == id && is_intact(*lookup.message)));
    } else if (choice < 75) {
      rig_.commit();
    } else {
      rig_.now.steady += std::chrono::milliseconds{below(40)};
      rig_.turn();
    }
  }

  MessageId any_live_id() {
    return *std::next(rig_.live().begin(), static_cast<std::ptrdiff_t>(below(rig_.live().size())));
  }

  void close() {
    rig_->close();
    rig_.turn();
  }

  void end_life() {
    rig_.crash();
    if (below(2) == 0) return disk_.crash_process();
    disk_.cut_power();
    loss_ = Rig::Loss::kNothingDurable;
  }

  std::mt19937_64 random_;
  SimDisk disk_;
  Rig rig_;
  bool has_faults_ = false;
  Rig::Loss loss_ = Rig::Loss::kNothingStored;
};

TEST(Crashes, random_faults_lose_nothing_promised_and_reuse_no_id) {
  const std::uint64_t first = number_from_environment("JOURNAL_SEED", 1);
  const std::uint64_t runs = number_from_environment("JOURNAL_RUNS", std::getenv("JOURNAL_SEED") ? 1 : 300);
  for (std::uint64_t seed = first; seed < first + runs && !HasFailure(); ++seed) {
    SCOPED_TRACE("replay with JOURNAL_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(History{seed}.run());
  }
}

class CrashAtEveryStep : public testing::TestWithParam<Rig::Loss> {};

// The work covers the first start, rolls, recycling, checkpoints and compaction.
TEST_P(CrashAtEveryStep, recovers_unaided) {
  bool finished = false;
  for (std::uint64_t steps = 1; !finished && !HasFailure(); ++steps) {
    SCOPED_TRACE(steps);
    SimDisk disk{steps};
    Rig rig{disk, {.segment_bytes = 16 * kKiB, .keep_segments = 1, .max_payload_bytes = kKiB}};
    disk.crash_after(steps);
    try {
      rig.open();
      for (int sent = 0; sent < 70; ++sent) {
        const MessageId id = rig.send(1000);
        if (sent % 10 != 0) rig.ack(id);
      }
      rig.settle();
      finished = true;
      EXPECT_TRUE(is_packed(list_segments(disk.folder()).back()));
    } catch (const SimulatedCrash&) {
      rig.crash();
    }
    rig.crash();
    GetParam() == Rig::Loss::kNothingStored ? disk.crash_process() : disk.cut_power();
    rig.open(GetParam());
    rig.send();
    rig.expect_live_messages_intact();
  }
}

INSTANTIATE_TEST_SUITE_P(Crashes, CrashAtEveryStep,
                         testing::Values(Rig::Loss::kNothingStored, Rig::Loss::kNothingDurable));

}  // namespace
}  // namespace tuowei2::journal
