// Golden bytes. If one of these must change, kFormatVersion must rise and docs/formats.md must follow.
#include <gmock/gmock.h>

#include <cstring>

#include "journal/checkpoint.hpp"
#include "model/message_view.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

class Format : public testing::Test, public SimRig {
 protected:
  void SetUp() override {
    std::byte* record = rig->reserve_message(40);
    write_message(record, 40, 1, WallTime{Duration{0x1122}});
    rig->add_message(record);
    rig->append(change_of(std::array<std::uint64_t, 1>{0xaa}));
    rig->checkpoint([] { return SavedState{change_of(std::array<std::uint64_t, 1>{0xbb})}; });
    rig.settle();
  }

  std::string hex(const std::string& file, std::size_t offset, std::size_t bytes) {
    return to_hex(as_text(disk.contents(file).subspan(offset, bytes)));
  }
};

TEST_F(Format, the_checksum_is_crc_32c) { EXPECT_EQ(crc32c(as_byte_view("123456789")), 0xe306'9283); }

TEST_F(Format, a_batch_has_these_bytes) {
  EXPECT_EQ(hex("journal-0000000001.seg", kBlockBytes, 112),
            "5457324274df751770000000c80f0100"                  // Magic, CRC, size, gap, version, flags.
            "696f68bb5fbd452201000000000000000010000000000000"  // Identity, file, position.
            "38000000000000000200000000000000"                  // Synced, next id.
            "2800000001000000010000000000000022110000000000000800000000000000157c4a7fb979379e"  // A message.
            "1000000002000000aa00000000000000");                                                // A change.
}

TEST_F(Format, a_checkpoint_has_these_bytes) {
  EXPECT_EQ(
      hex("checkpoint-a", 0, 176),
      "5457324326072e87b0000000000000000100010000000000"  // Magic, CRC, size, version, flags, first copy.
      "696f68bb5fbd452202000000000000000200000000000000"  // Identity, sequence, next id.
      "0100000001000000000000000000000000000000701000000000000070100000000000000000010000000000"  // One
                                                                                                  // segment.
      "010000000100000000000000001000000000000000100000000000007000000000000000"  // One extent,
      "0100000000000000010000000000000022110000000000000100000028000000"          // and its messages.
      "1000000002000000bb00000000000000");                                        // A change.
  EXPECT_EQ(hex("checkpoint-b", 0, 176), hex("checkpoint-a", 0, 176));
}

TEST_F(Format, the_tail_starts_with_these_bytes) {
  EXPECT_EQ(hex("tail", 0, 56),
            "545557325441494c696f68bb5fbd45220100000000000000"                    // Magic, identity, boot id.
            "7010000000000000701000000000000000000000000000000000000000000000");  // Durable, committed, laps.
}

TEST_F(Format, another_version_is_refused_with_both_numbers) {
  rig.crash();
  const std::span<std::byte> file = disk.contents("checkpoint-a");
  auto& header = *reinterpret_cast<CheckpointHeader*>(file.data());
  header.version = 9;
  header.crc = crc32c(file.first(header.bytes).subspan(8));
  EXPECT_THAT(error_of(TUOWEI2_VERSION_MISMATCH, [&] { rig.open(); }),
              testing::AllOf(testing::HasSubstr("format 9"), testing::HasSubstr("format 1")));
}

TEST_F(Format, only_our_own_names_are_segments) {
  EXPECT_EQ(file_named("journal-0000000012.seg"), 12);
  EXPECT_EQ(file_named("packed-0000000003.seg"), kPacked + 3);
  for (const char* name : {"", "journal-12.seg", "journal-0000000012.seg.damaged", "journal-", "tail"}) {
    EXPECT_EQ(file_named(name), std::nullopt) << name;
  }
}

}  // namespace
}  // namespace tuowei2::journal
