// The journal alone, on a real disk: a folder under TMPDIR, or else under /var/tmp.
#include <benchmark/benchmark.h>
#include <poll.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "journal/journal.hpp"
#include "os/wait.hpp"
#include "support/files.hpp"

namespace tuowei2::journal {
namespace {

constexpr std::size_t kMessagesPerBatch = 256;

class BenchJournal {
 public:
  BenchJournal(std::size_t record_bytes, Options options, Writer writer = Writer::kBest)
      : options_{std::move(options)},
        disk_{open_disk(folder_.path(), options_.log, writer)},
        message_(record_bytes) {
    const layout::MessageHeader header{
        .record_bytes = static_cast<std::uint32_t>(record_bytes),
        .record_kind = static_cast<std::uint8_t>(RecordKind::kMessage),
        .payload_bytes = static_cast<std::uint32_t>(record_bytes - sizeof header)};
    std::memcpy(message_.data(), &header, sizeof header);
    reopen();
  }

  Journal* operator->() { return &*journal_; }

  /// As after a crash.
  void reopen() {
    journal_.reset();
    journal_.emplace(*disk_, options_, [](ByteView record) { benchmark::DoNotOptimize(record); });
  }

  void store(std::size_t count) {
    while (count != 0) {
      std::byte* record = journal_->reserve_message(message_.size());
      if (record == nullptr) {
        pump_or_sleep();
        continue;
      }
      std::memcpy(record, message_.data(), message_.size());
      journal_->add_message(record);
      if (--count % kMessagesPerBatch == 0) pump();
    }
  }

  void sync() {
    journal_->request_sync();
    while (journal_->durable_position() != journal_->position()) pump_or_sleep();
  }

  bool pump() {
    const Now now{os::steady_now()};
    const bool progressed = journal_->pump(now);
    if (journal_->wants_checkpoint(now)) journal_->checkpoint([] { return SavedState{}; });
    return progressed;
  }

  void pump_or_sleep() {
    if (pump()) return;
    pollfd readable{.fd = disk_->descriptor(), .events = POLLIN};
    ::poll(&readable, 1, 1);
  }

 private:
  static std::string parent() {
    const char* chosen = std::getenv("TMPDIR");
    return chosen != nullptr ? chosen : "/var/tmp";
  }

  support::TempFolder folder_{parent()};
  Options options_;
  std::unique_ptr<Disk> disk_;
  std::optional<Journal> journal_;
  ByteBuffer message_;
};

void count_messages(benchmark::State& state, std::size_t each_iteration, std::size_t record_bytes) {
  const std::int64_t messages = state.iterations() * static_cast<std::int64_t>(each_iteration);
  state.SetItemsProcessed(messages);
  state.SetBytesProcessed(messages * static_cast<std::int64_t>(record_bytes));
}

/// A gigabyte at a time, until it is durable. After the first, all segments are recycled ones.
void journal_store(benchmark::State& state, bool fsync_always, Writer writer) {
  const std::size_t record_bytes = state.range(0);
  const std::size_t count = 1024 * kMiB / record_bytes;
  BenchJournal journal{record_bytes, {.fsync_always = fsync_always}, writer};
  while (state.KeepRunning()) {
    journal.store(count);
    journal.sync();
  }
  count_messages(state, count, record_bytes);
}
BENCHMARK_CAPTURE(journal_store, batch, false, Writer::kBest)
    ->Arg(208)
    ->Arg(1104)
    ->Iterations(3)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(journal_store, always, true, Writer::kBest)
    ->Arg(208)
    ->Iterations(3)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(journal_store, plain, false, Writer::kPlain)
    ->Arg(208)
    ->Iterations(3)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

constexpr std::size_t kUsualRecordBytes = 208;
constexpr std::size_t kBacklog = 2'250'000;  // Seven segments, the last nearly full.

/// What one small batch costs on the way to a handler.
void journal_commit_one(benchmark::State& state) {
  BenchJournal journal{kUsualRecordBytes, {}};
  while (state.KeepRunning()) {
    journal.store(1);
    benchmark::DoNotOptimize(journal->find(journal->next_id() - 1));
  }
}
BENCHMARK(journal_commit_one);

void journal_catch_up(benchmark::State& state) {
  BenchJournal journal{kUsualRecordBytes, {.keep_segments = 8}};
  journal.store(kBacklog);
  journal.reopen();
  while (state.KeepRunning()) {
    for (MessageId id = 1; id <= kBacklog;) {
      const Lookup lookup = journal->find(id);
      if (lookup.is_loading()) {
        journal.pump_or_sleep();
        continue;
      }
      benchmark::DoNotOptimize(lookup.message->payload_bytes);
      if (++id % kMessagesPerBatch == 0) journal.pump();
    }
  }
  count_messages(state, kBacklog, kUsualRecordBytes);
}
BENCHMARK(journal_catch_up)->Iterations(5)->UseRealTime()->Unit(benchmark::kMillisecond);

void journal_restart(benchmark::State& state) {
  BenchJournal journal{kUsualRecordBytes, {}};
  journal.store(kBacklog);
  while (state.KeepRunning()) journal.reopen();
}
BENCHMARK(journal_restart)->Iterations(5)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tuowei2::journal
