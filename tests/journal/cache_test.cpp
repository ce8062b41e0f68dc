// What the cache and compaction read, and the memory that they read into.
#include "journal/buffer_pool.hpp"
#include "journal/compaction.hpp"
#include "rig.hpp"

namespace tuowei2::journal {
namespace {

using namespace std::chrono_literals;

/// Wants every twentieth message, and goes on until it must wait or has gone `most_ids` further. True at the
/// end.
bool read_on(Rig& rig, MessageId& id, MessageId most_ids = 100'000) {
  for (const MessageId end = std::min(id + most_ids, rig->next_id()); id < end; id += 20) {
    const Lookup found = rig->find(id);
    if (found.is_loading()) break;
    EXPECT_TRUE(found.message != nullptr && found.message->id == id && is_intact(*found.message)) << id;
  }
  return id >= rig->next_id();
}

class Caching : public testing::Test, public SimRig {
 protected:
  /// Returns the bytes that it takes.
  std::uint64_t store_backlog(int messages) {
    disk.faults().short_transfer = 0;
    rig.takes_checkpoints = false;
    for (int sent = 0; sent < messages; ++sent) rig.send(200);
    return rig->position();
  }

  /// Each starts at its id.
  std::uint64_t bytes_read_by(std::vector<MessageId> readers, MessageId ids_a_turn = 100'000,
                              Duration turn_time = 0s) {
    rig.settle();
    const std::uint64_t before = disk.counts().read_bytes;
    for (int turn = 0; turn < 20'000 && std::ranges::min(readers) < rig->next_id(); ++turn) {
      for (MessageId& id : readers) read_on(rig, id, ids_a_turn);
      rig.now.steady += turn_time;
      rig.turn();
      most_cached_bytes_ = std::max(most_cached_bytes_, rig->cached_bytes());
    }
    EXPECT_GE(std::ranges::min(readers), rig->next_id());
    return disk.counts().read_bytes - before;
  }

  std::uint64_t most_cached_bytes_ = 0;
};

TEST_F(Caching, scattered_readers_of_a_long_backlog_come_to_share_their_reads) {
  disk.faults().delay = 0;
  store_backlog(60'000);
  const std::uint64_t alone = bytes_read_by({1});
  for (const MessageId gap : {1, 301, 1001}) {
    // Half of them start together, and the first of those must not shake off the others.
    std::vector<MessageId> readers(40, 1);
    for (MessageId reader = 0; reader < 20; ++reader) readers[reader] += reader * 7 % 20 * gap;
    EXPECT_LE(bytes_read_by(readers), 2 * alone) << gap;
  }
}

TEST_F(Caching, a_reader_some_way_behind_another_uses_its_reads) {
  disk.faults().delay = 0;
  store_backlog(30'000);
  const std::uint64_t alone = bytes_read_by({1}, 20, 10us);
  for (const MessageId gap : {100, 250, 400})
    EXPECT_LE(bytes_read_by({1 + gap, 1}, 20, 10us), alone * 11 / 10) << gap;
}

TEST_F(Caching, a_lone_reader_at_any_pace_reads_each_extent_once_in_part_of_the_cache) {
  const std::uint64_t stored = store_backlog(10'000);
  const std::uint64_t quickly = bytes_read_by({1}, 20);
  EXPECT_LT(quickly, 2 * stored);  // An extent this small is read with nearly as much of its neighbours.
  EXPECT_EQ(bytes_read_by({1}, 20, 3ms), quickly);
  EXPECT_LE(most_cached_bytes_, 80 * (Sizes{rig.options.segment_bytes}.extent + kBlockBytes));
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

TEST_F(Caching, an_extent_that_was_read_ahead_in_the_tail_may_grow_before_it_is_wanted) {
  store_backlog(400);
  rig.sync();
  MessageId id = 1;
  rig.run_until([&] { return read_on(rig, id); });
  store_backlog(400);
  rig.expect_live_messages_intact();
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
