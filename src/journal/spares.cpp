#include "journal/spares.hpp"

#include <fmt/core.h>

#include <utility>

#include "model/names.hpp"

namespace tuowei2::journal {
namespace {

constexpr const char* kUnfinishedName = "segment.new";
constexpr std::size_t kWantedSpares = 1 + Spares::kReserve;
/// One more lets a busy journal live on recycled files alone.
constexpr std::size_t kMaxSpares = kWantedSpares + 1;
constexpr Duration kSpareRetryDelay = std::chrono::milliseconds{250};

void name_segment(Folder& folder, const std::string& from, FileId file) {
  folder.rename(from, name_of(file));
  try {
    folder.sync();
  } catch (const DiskError&) {
    folder.remove(name_of(file));
    throw;
  }
}

}  // namespace

void make_segment(Folder& folder, FileId file, std::uint64_t bytes) {
  folder.remove(kUnfinishedName);
  try {
    const auto made = folder.open(kUnfinishedName, Open::kWrite);
    made->allocate(bytes);
    made->sync();
  } catch (const DiskError&) {
    folder.remove(kUnfinishedName);  // It would hold on to the last of the free space.
    throw;
  }
  name_segment(folder, kUnfinishedName, file);
}

Spare open_spare(Folder& folder, FileId id) {
  auto file = folder.open(name_of(id), Open::kWrite);
  const std::uint64_t bytes = block_floor(file->size());
  return {id, std::move(file), bytes};
}

/// One step of work beside: grow a spare, or dispose of an old segment and make a new one.
struct Spares::Job {
  Spare spare;
  std::uint64_t bytes = 0;
  std::optional<FileId> retired;
  bool may_add = false;
  bool must_add = false;
  std::string failure;
  Space space;

  void run(Folder& folder) {
    if (spare.file) {
      spare.file->allocate(bytes);
      spare.file->sync();
      spare.bytes = bytes;
    } else if (retired && may_add && is_reusable(folder)) {
      // Overwriting allocated blocks changes no metadata, which makes each later sync cheaper.
      name_segment(folder, name_of(*retired), spare.id);
      spare = open_spare(folder, spare.id);
    } else {
      if (retired) folder.remove(name_of(*retired));
      if (!must_add) return;
      make_segment(folder, spare.id, bytes);
      spare = open_spare(folder, spare.id);
    }
  }

  bool is_reusable(Folder& folder) const {
    const auto file = folder.open(name_of(*retired), Open::kRead);
    return file && file->size() == bytes;
  }
};

Spares::Spares(Disk& disk, const Options& options, FileId current, std::span<const FileId> existing)
    : disk_{disk}, options_{options}, next_{current + 1 + existing.size()} {
  for (const FileId id : existing) ready_.push_back(open_spare(disk.folder(), id));
  watch(disk.folder().space());
}

std::uint64_t Spares::bytes() const {
  std::uint64_t total = 0;
  for (const Spare& spare : ready_) total += spare.bytes;
  for (const Retired& old : retired_) total += old.bytes;
  return total;
}

bool Spares::offer(std::uint64_t bytes) {
  if (!ready_.empty() && ready_.front().bytes >= bytes) return true;
  wanted_bytes_ = std::max(wanted_bytes_, block_ceiling(bytes));
  return false;
}

Spare Spares::take() {
  Spare spare = std::move(ready_.front());
  ready_.pop_front();
  wanted_bytes_ = 0;
  return spare;
}

bool Spares::is_short() const { return ready_.size() < kWantedSpares || must_grow(); }

void Spares::retire(FileId file, std::uint64_t bytes, Removal removal) {
  // Only one that can become the next spare, or the journal would grow while it waits.
  if (removal == Removal::kMayWait && bytes == Sizes{options_.segment_bytes}.segment)
    return retired_.push_back({file, bytes, removal});
  retired_.push_front({file, bytes, Removal::kAtOnce});
}

bool Spares::may_put_off_removal() const {
  return retired_.front().removal == Removal::kMayWait && ready_.size() >= kMaxSpares && !must_grow() &&
         !is_disk_filling_ && failure_.empty();
}

bool Spares::pump(Instant now, Instant read_at) {
  constexpr Duration kReadingGap = std::chrono::milliseconds{100};
  constexpr Duration kLongestWait = std::chrono::seconds{5};
  retired_since_ = has_retired() ? std::min(retired_since_, now) : kNever;
  remove_at_ = has_retired() ? std::min(read_at + kReadingGap, retired_since_ + kLongestWait) : Instant{};
  if (now >= measure_at_) measure(now);
  if (!failure_.empty() && !busy_ && retry_at_ == kNever) retry_at_ = now + kSpareRetryDelay;
  if (now < next_deadline()) return false;
  start();
  return true;
}

void Spares::hurry() {
  if (!busy_ && (is_short() || has_retired())) start();
}

void Spares::drain() {
  while (has_retired() || busy_) {
    if (!busy_) start();
    disk_.wait();
  }
}

Instant Spares::next_deadline() const {
  if (busy_) return kNever;
  if (has_retired()) return may_put_off_removal() ? remove_at_ : Instant{};
  if (!failure_.empty()) return retry_at_ == kNever ? Instant{} : retry_at_;
  return is_short() ? Instant{} : kNever;
}

void Spares::start() {
  const auto job = std::make_shared<Job>();
  if (must_grow() && (failure_.empty() || !has_retired())) {
    *job = {.spare = ready_.front(), .bytes = wanted_bytes_};
  } else {
    *job = {.spare = {.id = next_},
            .bytes = Sizes{options_.segment_bytes}.segment,
            .may_add = ready_.size() < (failure_.empty() ? kMaxSpares : kWantedSpares),
            .must_add = ready_.size() < kWantedSpares};
    if (has_retired()) {
      job->retired = retired_.front().file;
      retired_.pop_front();
    }
  }
  busy_ = true;
  retry_at_ = kNever;
  disk_.run_beside(
      [job, &folder = disk_.folder()] {
        try {
          job->space = folder.space();
          job->run(folder);
        } catch (const DiskError& failure) {
          job->failure = failure.what();
        }
      },
      [this, job] { finish(*job); });
}

void Spares::finish(Job& job) {
  busy_ = false;
  watch(job.space);
  if (!job.failure.empty()) {
    if (failure_.empty())
      options_.log(Severity::kError, job.failure + ". Sends fail once the journal has no room");
    failure_ = job.failure;
    return;
  }
  if (job.spare.file && job.spare.id == next_) {
    ready_.push_back(std::move(job.spare));
    ++next_;
  } else if (!ready_.empty() && ready_.front().id == job.spare.id) {
    ready_.front().bytes = job.spare.bytes;
  }
  if (failure_.empty()) return;
  retry_at_ = Instant{};
  if (is_short()) return;
  failure_.clear();
  options_.log(Severity::kInfo, "the journal has room again");
}

/// Other programs fill the disk too, while a quiet journal may need no new segment for days. This asks for no
/// wake-up of its own.
void Spares::measure(Instant now) {
  measure_at_ = now + std::chrono::seconds{10};
  try {
    watch(disk_.folder().space());
  } catch (const DiskError&) {  // NOLINT(bugprone-empty-catch): a disk in trouble shows at the next write.
  }
}

void Spares::watch(const Space& space) {
  if (space.total_bytes == 0) return;
  const double used = 1 - static_cast<double>(space.free_bytes) / static_cast<double>(space.total_bytes);
  if (used < 0.80) is_disk_filling_ = false;
  if (used < 0.85 || std::exchange(is_disk_filling_, true)) return;
  options_.log(Severity::kWarning,
               fmt::format("the disk that holds {} is {:.0f}% full: free some space, or sends will fail",
                           printable(disk_.folder().path()), 100 * used));
}

}  // namespace tuowei2::journal
