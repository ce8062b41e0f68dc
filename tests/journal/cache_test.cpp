// What the cache and compaction read, and the memory that they read into.
#include "journal/buffer_pool.hpp"
#include "journal/compaction.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

class Caching : public testing::Test, public SimRig {};

/// Wants every twentieth message, and goes as far as it can without waiting. False if it has to.
bool read_on(Rig& rig, MessageId& id) {
  while (id < rig->next_id() && !rig->find(id).is_loading()) id += 20;
  return id >= rig->next_id();
}

TEST_F(Caching, scattered_readers_of_a_long_backlog_come_to_share_their_reads) {
  disk.faults().short_transfer = 0;
  rig.takes_checkpoints = false;
  for (int sent = 0; sent < 60'000; ++sent) rig.send(200);
  const auto bytes_read_by = [&](std::vector<MessageId> readers) {
    rig.settle();
    const std::uint64_t before = disk.counts().read_bytes;
    for (; std::ranges::min(readers) < rig->next_id(); rig.turn()) {
      for (MessageId& id : readers) read_on(rig, id);
    }
    return disk.counts().read_bytes - before;
  };
  const std::uint64_t alone = bytes_read_by({1});
  for (const MessageId gap : {1, 301, 1001}) {
    // Half of them start together, and the first of those must not shake off the others.
    std::vector<MessageId> readers(40, 1);
    for (MessageId reader = 0; reader < 20; ++reader) readers[reader] += reader * 7 % 20 * gap;
    EXPECT_LE(bytes_read_by(readers), 2 * alone) << gap;
  }
}

TEST(Flood, a_reader_that_has_fallen_behind_gets_back_to_the_tail) {
  SimRig sim{1, {.segment_bytes = 8 * kMiB, .max_payload_bytes = 16 * kKiB}};
  Rig& rig = sim.rig;
  sim.disk.faults() = {.delay = 0, .short_transfer = 0};
  rig.takes_checkpoints = false;
  // It moves the tail on by a few extents, as many senders do between two turns of a reader.
  const auto flood = [&] {
    for (int sent = 0; sent < 200; ++sent) rig.send(5000);
  };
  for (int turn = 0; turn < 12; ++turn) flood();
  MessageId id = 1;
  int waits = 0;
  for (; waits < 20 && !read_on(rig, id); ++waits) flood();
  EXPECT_GT(waits, 0);
  EXPECT_LE(waits, 10);
}

TEST_F(Caching, a_lone_reader_at_any_pace_reads_each_extent_once_in_part_of_the_cache) {
  using namespace std::chrono_literals;
  disk.faults().short_transfer = 0;
  rig.takes_checkpoints = false;
  for (int sent = 0; sent < 2000; ++sent) rig.send(1000);
  const auto bytes_read_at = [&](Duration each) {
    rig.settle();
    const std::uint64_t before = disk.counts().read_bytes;
    for (MessageId id = 1; id <= 2000; ++id) {
      rig.read(id);
      rig.now.steady += each;
      rig.turn();
    }
    EXPECT_LE(rig->cached_bytes(), 80 * (Sizes{rig.options.segment_bytes}.extent + kBlockBytes));
    return disk.counts().read_bytes - before;
  };
  EXPECT_EQ(bytes_read_at(0ms), bytes_read_at(1ms));
}

TEST_F(Caching, a_segment_that_is_cut_short_under_a_reader_is_named) {
  for (int sent = 0; sent < 500; ++sent) rig.send(1000);
  rig.settle();
  const std::string first = name_of(list_segments(disk.folder()).front());
  disk.truncate(first, 4 * kBlockBytes);
  const std::string error = error_of(TUOWEI2_DAMAGED, [&] { rig.expect_live_messages_intact(); });
  EXPECT_NE(error.find(first + " at offset 16384: the file is cut short"), std::string::npos) << error;
}

TEST_F(Caching, blocking_lookups_in_order_read_each_extent_once) {
  disk.faults().short_transfer = 0;
  for (int sent = 0; sent < 2000; ++sent) rig.send(1000);
  rig.settle();
  for (MessageId id = 1; id <= 2000; ++id) ASSERT_TRUE(is_intact(*rig->fetch(id).message));
  const std::uint64_t fetched = disk.counts().read_bytes;
  rig.settle();
  EXPECT_EQ(disk.counts().read_bytes, fetched);
}

TEST(LiveIds, holds_its_set_and_all_of_its_overlapping_runs) {
  IdSet ids;
  ids.insert(3);
  const LiveIds live{ids, {{50, 59}, {10, 30}, {15, 20}, {30, 35}}};
  EXPECT_EQ(live.count(1, 100), 1 + 26 + 10);
  EXPECT_EQ(live.count(35, 50), 2);
  for (const MessageId id : {3, 10, 25, 35, 59}) EXPECT_EQ(live.next(id), id);
  for (const MessageId id : {4, 9}) EXPECT_EQ(live.next(id), 10);
  for (const MessageId id : {36, 49}) EXPECT_EQ(live.next(id), 50);
  EXPECT_EQ(live.next(1), 3);
  EXPECT_EQ(live.next(60), ~MessageId{0});
}

TEST(BufferPool, lends_no_byte_twice_and_keeps_nothing_once_all_is_back) {
  BufferPool pool{256 * kKiB};
  std::vector<BufferPool::Buffer> lent;
  for (int round = 0; round < 40; ++round) {
    const std::uint64_t bytes = round % 10 == 0 ? kMiB : 1000;
    lent.push_back(pool.take(bytes));
    ASSERT_GE(lent.back()->size(), bytes + kBlockBytes);
    std::ranges::fill(*lent.back(), static_cast<std::byte>(lent.size()));
    if (round % 3 == 0) lent.pop_back();
    pool.trim();
  }
  for (std::size_t place = 0; place < lent.size(); ++place) {
    EXPECT_EQ(std::ranges::count(*lent[place], static_cast<std::byte>(place + 1)), lent[place]->size());
  }
  lent.clear();
  pool.trim();
  EXPECT_TRUE(pool.empty());
}

}  // namespace
}  // namespace tuowei2::journal
