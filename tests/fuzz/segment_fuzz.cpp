// Edits a small journal's files as the input says, renews their checksums so that the edits reach the
// parsers, then runs everything that reads them. Only a tuowei2::Error may come of it.
#include <cstring>

#include "journal/checkpoint.hpp"
#include "journal/inspect.hpp"
#include "journal/journal.hpp"
#include "sim_disk.hpp"

namespace tuowei2::journal {
namespace {

constexpr MessageId kFuzzMessages = 24;
constexpr std::size_t kFuzzFileBytes = 16 * kKiB;

Options fuzz_options() {
  return {.segment_bytes = kFuzzFileBytes, .keep_segments = 1, .max_payload_bytes = 0};
}

void run_dry(SimDisk& disk, Journal& journal) {
  journal.request_sync();
  while (journal.pump({}) || disk.has_pending()) {
  }
}

/// A checkpoint, segments before and after it, and batches that are only in the tail.
void write_journal(SimDisk& disk) {
  Journal journal{disk, fuzz_options(), [](ByteView) {}};
  IdSet live;
  for (MessageId id = 1; id <= kFuzzMessages; ++id) {
    std::byte* record = nullptr;
    while ((record = journal.reserve_message(48)) == nullptr) run_dry(disk, journal);
    const layout::MessageHeader header{.record_bytes = 48, .record_kind = 1, .payload_bytes = 8};
    std::memcpy(record, &header, sizeof header);
    live.insert(journal.add_message(record));
    journal.commit();
    if (id == kFuzzMessages / 2) journal.checkpoint([live] { return SavedState{{}, live, kMiB}; });
    if (id % 2 == 0 && id < kFuzzMessages) run_dry(disk, journal);
  }
}

void renew_checksums(std::span<std::byte> file) {
  for (std::size_t at = 0; at + sizeof(BatchHeader) <= file.size(); at += 8) {
    auto& header = *reinterpret_cast<BatchHeader*>(&file[at]);
    const bool has_checksum = header.magic == kBatchMagic || header.magic == kCheckpointMagic;
    if (has_checksum && header.bytes >= 8 && header.bytes <= file.size() - at) {
      header.crc = crc32c(file.subspan(at + 8, header.bytes - 8));
    }
  }
}

/// Each edit is four bytes: a file, a block, a place near that block's start, and the new value.
void edit_files(SimDisk& disk, std::span<const std::uint8_t> edits) {
  const std::vector<std::string> names = disk.folder().list();
  const auto front_of = [&](const std::string& name) {
    const std::span<std::byte> file = disk.contents(name);
    return file.first(name == kTailName ? kBlockBytes + 64 * kKiB : file.size());
  };
  for (; edits.size() >= 4; edits = edits.subspan(4)) {
    const std::span<std::byte> file = front_of(names[edits[0] % names.size()]);
    file[(edits[1] / 2 * kBlockBytes + std::size_t{edits[1] % 2U} * 256 + edits[2]) % file.size()] =
        std::byte{edits[3]};
  }
  for (const std::string& name : names) renew_checksums(front_of(name));
}

void read_everything(SimDisk& disk) {
  Journal journal{disk, fuzz_options(), [](ByteView record) { crc32c(record); }};
  IdSet live;
  for (MessageId id = 1; id <= kFuzzMessages; ++id) {
    journal.find(id);
    if (const layout::MessageHeader* message = journal.fetch(id).message) {
      crc32c({reinterpret_cast<const std::byte*>(message), message->record_bytes});
    }
    if (id % 3 == 0) live.insert(id);
  }
  journal.checkpoint([live] { return SavedState{{}, live}; });
  run_dry(disk, journal);
}

bool succeeds(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void fuzz_journal(std::span<const std::uint8_t> input) {
  if (input.empty()) return;
  SimDisk disk{1};
  write_journal(disk);
  if (input[0] % 2 == 0) disk.cut_power();
  edit_files(disk, input.subspan(1));
  succeeds([&] { read_journal(disk.folder(), [](const FoundRecord& record) { crc32c(record.bytes); }); });
  if (succeeds([&] { read_everything(disk); })) return;
  succeeds([&] {
    repair_journal(disk.folder());
    read_everything(disk);
  });
}

}  // namespace
}  // namespace tuowei2::journal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tuowei2::journal::fuzz_journal({data, size});
  return 0;
}
