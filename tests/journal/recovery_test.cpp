// Recovery as a table: each way to stop, with each thing that may then be wrong with the files.
#include <gmock/gmock.h>

#include "journal/inspect.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

enum class Stop : std::uint8_t { kKill, kPowerCut, kCloseAndReboot };
enum class Outcome : std::uint8_t {
  kExact,  // All is there, and ids go on.
  kJump,   // All that was durable is there, and ids jump.
  kRefusesToStart,
  kFailsWhenRead,
};

constexpr MessageId kCheckpointed = 130;  // The checkpoint lies in the third segment.
constexpr MessageId kDurable = 330;
constexpr MessageId kStored = 332;

struct Case {
  const char* name;
  Stop stop;
  void (*harm)(SimDisk&);
  Outcome outcome;
  const char* file = "";  // That the error names.
};
std::ostream& operator<<(std::ostream& out, const Case& row) { return out << row.name; }

void no_harm(SimDisk& /*disk*/) {}
template <MessageId kId, int kShift = 100>
void flip_message(SimDisk& disk) {
  std::string file;
  std::uint64_t offset = 0;
  read_journal(disk.folder(), [&](const FoundRecord& record) {
    const layout::MessageHeader* message = as_message(record.bytes);
    if (message == nullptr || message->id != kId) return;
    file = record.file;
    offset = record.offset;
  });
  disk.contents(file)[offset + kShift] ^= std::byte{4};
}
template <FileId kFile>
void flip_start(SimDisk& disk) {
  disk.contents(name_of(kFile))[20] ^= std::byte{1};
}
template <FileId kFile>
void delete_segment(SimDisk& disk) {
  disk.folder().remove(name_of(kFile));
}
template <FileId kFile>
void cut_segment(SimDisk& disk) {
  disk.truncate(name_of(kFile), 2 * kBlockBytes);
}
void flip_checkpoint_a(SimDisk& disk) { disk.contents("checkpoint-a")[70] ^= std::byte{1}; }
void delete_checkpoint_b(SimDisk& disk) { disk.folder().remove("checkpoint-b"); }
void lose_both_checkpoints(SimDisk& disk) {
  flip_checkpoint_a(disk);
  delete_checkpoint_b(disk);
}
void delete_tail(SimDisk& disk) { disk.folder().remove(kTailName); }
void flip_in_tail(SimDisk& disk) {
  const std::span<std::byte> file = disk.contents(kTailName);
  const TailContents tail{*reinterpret_cast<const TailHeader*>(file.data()), file.subspan(kBlockBytes)};
  file[tail.at(block_ceiling(tail.header.durable) + 104, 1).data() - file.data()] ^= std::byte{1};
}

template <std::size_t kOffset>
void lower_tail_mark(SimDisk& disk) {
  *reinterpret_cast<Position*>(&disk.contents(kTailName)[kOffset]) -= 8;
}

constexpr const char* kFirstFile = "journal-0000000001.seg";
constexpr const char* kSecondFile = "journal-0000000002.seg";
constexpr const char* kFifthFile = "journal-0000000005.seg";
constexpr const char* kLastFile = "journal-0000000008.seg";

const Case kCases[] = {
    {"kill", Stop::kKill, no_harm, Outcome::kExact},
    {"power_cut", Stop::kPowerCut, no_harm, Outcome::kJump},
    {"close_and_reboot", Stop::kCloseAndReboot, no_harm, Outcome::kExact},
    {"tail_deleted", Stop::kKill, delete_tail, Outcome::kJump},
    {"tail_deleted_after_close", Stop::kCloseAndReboot, delete_tail, Outcome::kExact},
    {"tail_flipped", Stop::kKill, flip_in_tail, Outcome::kRefusesToStart, kTailName},
    {"durable_mark_flipped", Stop::kKill, lower_tail_mark<24>, Outcome::kRefusesToStart, kTailName},
    {"committed_mark_flipped", Stop::kKill, lower_tail_mark<32>, Outcome::kRefusesToStart, kTailName},
    {"one_checkpoint_flipped", Stop::kKill, flip_checkpoint_a, Outcome::kExact},
    {"one_checkpoint_deleted", Stop::kPowerCut, delete_checkpoint_b, Outcome::kJump},
    {"both_checkpoints_lost", Stop::kKill, lose_both_checkpoints, Outcome::kRefusesToStart, "checkpoint-a"},
    {"spare_deleted", Stop::kKill, delete_segment<9>, Outcome::kExact},
    {"old_message_flipped", Stop::kKill, flip_message<20>, Outcome::kFailsWhenRead, kFirstFile},
    {"old_length_flipped", Stop::kPowerCut, flip_message<20, -46>, Outcome::kFailsWhenRead, kFirstFile},
    {"old_segment_deleted", Stop::kKill, delete_segment<2>, Outcome::kRefusesToStart, kSecondFile},
    {"old_segment_cut", Stop::kKill, cut_segment<2>, Outcome::kFailsWhenRead, kSecondFile},
    {"new_message_flipped", Stop::kKill, flip_message<220>, Outcome::kRefusesToStart, kFifthFile},
    {"new_message_flipped_after_power_cut", Stop::kPowerCut, flip_message<220>, Outcome::kRefusesToStart,
     kFifthFile},
    {"new_first_header_flipped", Stop::kPowerCut, flip_start<5>, Outcome::kRefusesToStart, kFifthFile},
    {"new_segment_deleted", Stop::kKill, delete_segment<5>, Outcome::kRefusesToStart, kFifthFile},
    {"new_segment_deleted_after_power_cut", Stop::kPowerCut, delete_segment<5>, Outcome::kRefusesToStart,
     kFifthFile},
    {"new_segment_cut", Stop::kPowerCut, cut_segment<5>, Outcome::kRefusesToStart, kFifthFile},
    {"last_durable_flipped", Stop::kKill, flip_message<kDurable>, Outcome::kRefusesToStart, kLastFile},
    {"last_flipped_after_close", Stop::kCloseAndReboot, flip_message<kStored>, Outcome::kRefusesToStart,
     kLastFile},
    {"last_segment_deleted", Stop::kKill, delete_segment<8>, Outcome::kRefusesToStart, kLastFile},
    {"last_segment_deleted_after_power_cut", Stop::kPowerCut, delete_segment<8>, Outcome::kRefusesToStart,
     kLastFile},
};

class Recovery : public testing::TestWithParam<Case>, public SimRig {
 protected:
  void SetUp() override {
    disk.faults().delay = 0;
    rig.takes_checkpoints = false;
    while (rig.send(1000) < kCheckpointed) {
    }
    rig.checkpoint();
    while (rig.send(1000) < kDurable) {
    }
    rig.settle();
    while (rig->next_id() <= kStored) {
      ASSERT_NE(rig.try_send(1000), 0);
      rig.commit();
    }
    if (GetParam().stop == Stop::kCloseAndReboot) rig->close();
    rig.crash();
    GetParam().stop == Stop::kKill ? disk.crash_process() : disk.cut_power();
    GetParam().harm(disk);
  }

  Report verify() {
    return read_journal(disk.folder(), [](const FoundRecord&) {});
  }

  void expect_refusal() {
    const std::string error = error_of(TUOWEI2_DAMAGED, [&] {
      rig.open(Rig::Loss::kNothingDurable);
      EXPECT_EQ(GetParam().outcome, Outcome::kFailsWhenRead);
      rig.expect_live_messages_intact();
    });
    EXPECT_THAT(error, testing::AllOf(testing::HasSubstr(GetParam().file), testing::HasSubstr("at offset "),
                                      testing::HasSubstr("tuowei2-cli journal repair")));
    rig.crash();
  }

  /// Each message is either whole or among the ids lost.
  void expect_repaired(const Report& report) {
    EXPECT_TRUE(verify().damage.empty());
    rig.open(Rig::Loss::kAnything);
    std::uint64_t lost = 0;
    for (MessageId id = 1; id <= (GetParam().stop == Stop::kPowerCut ? kDurable : kStored); ++id) {
      const bool is_listed =
          std::ranges::any_of(report.lost, [&](IdRange ids) { return ids.first <= id && id <= ids.last; });
      const Lookup lookup = rig.read(id);
      ASSERT_TRUE(is_listed ? lookup.skip_to > id
                            : lookup.message && is_intact(*lookup.message) && rig.live().contains(id))
          << id;
      lost += is_listed ? 1 : 0;
    }
    const bool is_one_bit = std::string_view{GetParam().name}.find("flipped") != std::string_view::npos;
    EXPECT_LE(lost, is_one_bit ? 1 : 60);
    const MessageId id = rig.send();
    rig.checkpoint();
    cut_power();
    rig.open(Rig::Loss::kNothingDurable);
    EXPECT_NE(rig.read(id).message, nullptr);
    EXPECT_TRUE(verify().damage.empty());
  }
};

TEST_P(Recovery, ends_as_the_table_says) {
  const Outcome outcome = GetParam().outcome;
  if (outcome == Outcome::kExact || outcome == Outcome::kJump) {
    EXPECT_TRUE(repair_journal(disk.folder()).damage.empty());
    rig.open(outcome == Outcome::kExact ? Rig::Loss::kNothingStored : Rig::Loss::kNothingDurable);
    EXPECT_EQ(rig->next_id(), outcome == Outcome::kExact ? kStored + 1 : kDurable + 1 + kPowerCutIdJump);
    rig.send();
    rig.restart();
    rig.expect_live_messages_intact();
    return;
  }
  expect_refusal();
  ASSERT_FALSE(verify().damage.empty());
  EXPECT_EQ(verify().damage[0].file, GetParam().file);
  expect_repaired(repair_journal(disk.folder()));
}

INSTANTIATE_TEST_SUITE_P(Table, Recovery, testing::ValuesIn(kCases), testing::PrintToStringParamName());

TEST(TornEnd, is_repaired_at_every_offset_and_what_lay_beyond_never_returns) {
  constexpr std::uint64_t kBatchBytes = sizeof(BatchHeader) + 1000 + Journal::kMarkBytes;
  for (std::uint64_t torn = 0; torn < 5 * kBatchBytes && !HasFailure(); torn += 8) {
    SCOPED_TRACE(torn);
    SimRig sim;
    auto& [disk, rig] = sim;
    rig.send();
    rig.sync();
    const std::uint64_t from = block_ceiling(rig->position());
    for (int sent = 0; sent < 12; ++sent) {
      ASSERT_NE(rig.try_send(1000), 0);
      rig.commit();
    }
    rig.sync();
    sim.cut_power();
    disk.contents(name_of(1))[from + torn] ^= std::byte{0x80};
    rig.open(Rig::Loss::kAnything);
    EXPECT_EQ(rig.live().size(), 1 + torn / kBatchBytes);
    rig.send(1000);
    rig.sync();
    sim.cut_power();
    rig.open(Rig::Loss::kNothingDurable);
    EXPECT_EQ(rig.live().size(), 2 + torn / kBatchBytes);
    rig.expect_live_messages_intact();
  }
}

TEST(StaleTail, does_not_hide_what_the_segments_hold) {
  SimRig sim;
  auto& [disk, rig] = sim;
  rig.takes_checkpoints = false;
  rig.send();
  rig.sync();
  const ByteBuffer old_tail{disk.contents(kTailName).begin(), disk.contents(kTailName).end()};
  for (int sent = 0; sent < 100; ++sent) rig.send(1000);
  rig.sync();
  rig.crash();
  std::ranges::copy(old_tail, disk.contents(kTailName).begin());
  rig.open();
  EXPECT_EQ(rig.live().size(), 101);
}

TEST(Repair, keeps_the_original_and_can_be_interrupted_at_every_step) {
  bool finished = false;
  for (std::uint64_t steps = 1; !finished && !HasFailure(); ++steps) {
    SimRig sim{steps};
    auto& [disk, rig] = sim;
    for (int sent = 0; sent < 200; ++sent) rig.send(1000);
    rig->close();
    rig.crash();
    flip_message<20>(disk);
    disk.crash_after(steps);
    try {
      const Report report = repair_journal(disk.folder());
      EXPECT_EQ(report.lost, (std::vector<IdRange>{{20, 20}}));
      EXPECT_EQ(report.set_aside, std::vector<std::string>{"journal-0000000001.seg.damaged"});
      finished = true;
    } catch (const SimulatedCrash&) {
      disk.cut_power();
    }
    disk.crash_process();
    repair_journal(disk.folder());
    rig.open(Rig::Loss::kAnything);
    for (MessageId id = 1; id <= 200; ++id) ASSERT_EQ(rig.read(id).message == nullptr, id == 20) << id;
  }
}

}  // namespace
}  // namespace tuowei2::journal
