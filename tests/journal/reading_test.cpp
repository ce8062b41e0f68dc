// Finding messages, and which of them are kept.
#include "journal/spares.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

class Reading : public testing::Test, public SimRig {
 protected:
  void send_many(int count, std::size_t record_bytes = 1000) {
    for (int sent = 0; sent < count; ++sent) rig.send(record_bytes);
  }

  /// Each reader takes a few messages of its own stretch of ids in each turn.
  void read_side_by_side(MessageId readers, MessageId each) {
    std::vector<MessageId> read(readers);
    while (std::ranges::min(read) < each) {
      bool progressed = false;
      for (MessageId reader = 0; reader < readers; ++reader) {
        for (const MessageId end = std::min(each, read[reader] + 3); read[reader] < end; ++read[reader]) {
          const Lookup lookup = rig->find(1 + reader * each + read[reader]);
          if (lookup.is_loading()) break;
          ASSERT_TRUE(is_intact(*lookup.message));
          progressed = true;
        }
      }
      ASSERT_LE(rig->cached_bytes(), 128 * (Sizes{rig.options.segment_bytes}.extent + kBlockBytes));
      ASSERT_TRUE(rig.turn() || progressed || disk.has_pending());
    }
  }

  bool has_packed_segment() { return is_packed(list_segments(disk.folder()).back()); }
};

TEST_F(Reading, more_readers_than_the_cache_has_room_for_all_progress) {
  rig.takes_checkpoints = false;
  send_many(4000);
  read_side_by_side(200, 20);
}

TEST_F(Reading, readers_at_different_places_do_not_evict_each_other) {
  disk.faults().short_transfer = 0;
  rig.takes_checkpoints = false;
  send_many(4000);
  const auto bytes_read_by = [&](MessageId readers) {
    rig.settle();
    const std::uint64_t before = disk.counts().read_bytes;
    read_side_by_side(readers, 4000 / readers);
    return disk.counts().read_bytes - before;
  };
  const std::uint64_t alone = bytes_read_by(1);
  for (const MessageId readers : {4, 20, 100}) EXPECT_LE(bytes_read_by(readers), alone * 3 / 2) << readers;
}

TEST_F(Reading, a_reader_in_order_is_read_ahead_of_and_a_single_lookup_is_not) {
  disk.faults() = {.delay = 0, .short_transfer = 0};
  send_many(2000);
  rig.settle();
  const std::uint64_t before = disk.counts().read_bytes;
  EXPECT_TRUE(is_intact(*rig->fetch(1000).message));
  rig.settle();
  EXPECT_LE(disk.counts().read_bytes - before, 3 * kBlockBytes);
  int waits = 0;
  for (MessageId id = 1; id <= 2000; ++id) {
    waits += rig->find(id).is_loading() ? 1 : 0;
    rig.read(id);
    rig.turn();
  }
  EXPECT_LE(waits, 3);
}

TEST_F(Reading, ids_that_are_not_kept_skip_to_the_next_that_is) {
  EXPECT_EQ(rig->first_id(), 1);
  EXPECT_EQ(rig->snapshot().first_id, 0);
  for (int sent = 0; sent < 600; ++sent) rig.ack(rig.send(1000));
  rig.settle();
  const MessageId first = rig->first_id();
  EXPECT_GT(first, 400);
  EXPECT_EQ(rig.read(1).skip_to, first);
  EXPECT_NE(rig.read(first).message, nullptr);
  cut_power();
  rig.open();
  EXPECT_EQ(rig.read(601).skip_to, rig->next_id());
  const MessageId after_jump = rig.send();
  rig.restart();
  EXPECT_EQ(rig.read(601).skip_to, after_jump);
}

TEST_F(Reading, first_id_near_is_a_close_lower_bound_even_if_the_clock_stepped_back) {
  const WallTime origin = rig.now.wall;
  for (int second = 1; second <= 300; ++second) {
    rig.now.wall = origin + std::chrono::seconds{second <= 200 ? second : second - 190};
    rig.send(1000);
  }
  rig.restart();
  const MessageId near = rig->first_id_near(origin + std::chrono::seconds{150});
  EXPECT_TRUE(near <= 150 && near > 140) << near;
  EXPECT_EQ(rig->first_id_near(origin + std::chrono::hours{1}), rig->next_id());
}

TEST_F(Reading, a_backlog_drained_in_order_is_never_rewritten_and_frees_its_disk_when_idle) {
  send_many(1000);
  rig.settle();
  EXPECT_GT(rig->snapshot().segments, 15);
  while (!rig.live().empty()) {
    rig.ack(*rig.live().begin());
    if (rig.live().size() % 25 != 0) continue;
    rig.settle();
    ASSERT_FALSE(has_packed_segment());
  }
  EXPECT_EQ(rig->snapshot().segments, rig.options.keep_segments);
  EXPECT_LE(list_segments(disk.folder()).size(), rig.options.keep_segments + Spares::kReserve + 2);
}

/// Half of a backlog is drained, a checkpoint has dropped its segments, and the reading goes on.
class HalfDrained : public Reading {
 protected:
  void SetUp() override {
    send_many(4000);
    rig.settle();
    const JournalSnapshot full = rig->snapshot();
    files_ = list_segments(disk.folder()).size();
    drain(2000);
    rig.checkpoint();
    rig.takes_checkpoints = false;
    drain(200);
    ASSERT_LT(rig->snapshot().segments, full.segments * 2 / 3);
    ASSERT_GE(rig->snapshot().bytes, full.bytes);
    ASSERT_FALSE(are_removed());
  }

  void drain(int messages, Duration each = {}) {
    for (; messages > 0; --messages) {
      ASSERT_TRUE(is_intact(*rig.read(next_).message));
      rig.ack(next_++);
      rig.now.steady += each;
      rig.turn();
    }
  }

  bool are_removed() { return list_segments(disk.folder()).size() < files_ * 2 / 3; }

  std::size_t files_ = 0;
  MessageId next_ = 1;
};

TEST_F(HalfDrained, the_segments_stay_while_the_reader_needs_the_disk_but_not_for_long) {
  drain(800, std::chrono::microseconds{500});
  EXPECT_FALSE(are_removed());
  rig.now.steady += std::chrono::milliseconds{4500};
  drain(400, std::chrono::microseconds{500});
  EXPECT_TRUE(are_removed());
}

TEST_F(HalfDrained, the_segments_go_soon_after_the_reader_pauses) {
  const Instant paused = rig.now.steady;
  rig.run_until([&] { return are_removed(); });
  EXPECT_LT(rig.now.steady - paused, std::chrono::milliseconds{200});
}

TEST_F(HalfDrained, new_messages_reuse_the_segments) {
  const std::size_t before = list_segments(disk.folder()).size();
  send_many(1000);
  EXPECT_LE(list_segments(disk.folder()).size(), before);
}

TEST_F(HalfDrained, a_clean_stop_removes_the_segments) {
  rig->close();
  EXPECT_TRUE(are_removed());
}

TEST_F(HalfDrained, after_a_crash_the_segments_go_and_the_rest_is_whole) {
  rig.restart();
  rig.checkpoint();
  rig.settle();
  EXPECT_TRUE(are_removed());
  rig.expect_live_messages_intact();
}

TEST_F(Reading, many_small_live_messages_do_not_pin_the_large_settled_ones_between_them) {
  for (int round = 0; round < 150; ++round) {
    send_many(5, 48);
    rig.ack(rig.send(5000));
  }
  rig.live_record_bytes = 48;
  rig.checkpoint();
  rig.settle();
  EXPECT_LE(rig->snapshot().segments, rig.options.keep_segments + 4);
  rig.expect_live_messages_intact();
}

TEST_F(Reading, a_restart_reads_only_what_follows_the_checkpoint) {
  send_many(2000);
  const std::uint64_t before = disk.counts().read_bytes;
  rig.restart();
  EXPECT_LE(disk.counts().read_bytes - before, 6 * rig.options.segment_bytes);
  EXPECT_EQ(rig.live().size(), 2000);
}

}  // namespace
}  // namespace tuowei2::journal
