// One thread writes and reads, so this is the ring's own work with no cache line moving between cores.
#include <benchmark/benchmark.h>

#include <vector>

#include "shm_layout/ring.hpp"

namespace tuowei2::layout {
namespace {

void ring_write_then_read(benchmark::State& state) {
  constexpr std::size_t kCapacityBytes = std::size_t{1} << 20;
  constexpr std::int64_t kBatch = 64;
  RingCursors cursors{};
  std::vector<std::byte> data(kCapacityBytes + kOverhangBytes);
  const RingMemory memory{&cursors, data.data(), kCapacityBytes};
  RingWriter writer{memory};
  RingReader reader{memory};
  const std::vector<std::byte> body(state.range(0));

  while (state.KeepRunningBatch(kBatch)) {
    for (std::int64_t i = 0; i < kBatch; ++i) {
      std::byte* frame = writer.claim(1, body.size());
      if (frame == nullptr) return state.SkipWithError("the ring is full");
      std::memcpy(frame, body.data(), body.size());
      writer.publish();
    }
    reader.refresh();
    while (const auto frame = reader.peek()) {
      benchmark::DoNotOptimize(frame->body.back());
      reader.pop(*frame);
    }
    reader.release();
  }
  state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations()) * state.range(0));
}
BENCHMARK(ring_write_then_read)->Arg(32)->Arg(128)->Arg(1024);

}  // namespace
}  // namespace tuowei2::layout
