#include "shm_layout/staging.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <vector>

namespace tuowei2::layout {
namespace {

TEST(Staging, frames_of_any_size_arrive_whole_and_in_order_across_laps_and_full_rings) {
  constexpr std::size_t kCapacity = 2 * kMaxInlineBytes;
  RingCursors cursors{};
  std::vector<std::byte> data(kCapacity + kOverhangBytes);
  const RingMemory memory{&cursors, data.data(), kCapacity, {}};
  RingWriter writer{memory};
  RingReader reader{memory};
  StagedRoom room;
  Staging staging{writer, room};

  std::mt19937_64 random{1};
  std::deque<std::vector<std::byte>> sent;
  int times_full = 0;
  for (int step = 0; step < 20'000; ++step) {
    const std::size_t size = random() % (random() % 50 == 0 ? 9000 : 300);
    std::byte* body = room.claim(1, size);
    if (body == nullptr) body = staging.claim(1, size);
    if (body != nullptr) std::ranges::copy(sent.emplace_back(size, static_cast<std::byte>(step)), body);
    if (body != nullptr && random() % 500 != 0) continue;

    staging.flush();
    writer.publish();
    if (body == nullptr) {
      ++times_full;
      ASSERT_GT(reader.refresh() + stride_of(size), kCapacity);
    }
    reader.refresh();
    for (std::size_t count = random() % (sent.size() + 1); count > 0; --count, sent.pop_front()) {
      const Frame frame = reader.peek().value();
      ASSERT_TRUE(std::ranges::equal(frame.body, sent.front()));
      reader.pop(frame);
    }
    reader.release();
  }
  EXPECT_GT(times_full, 10);
}

}  // namespace
}  // namespace tuowei2::layout
