// A disk in memory that misbehaves in every way that a real one may, as its seed decides.
#pragma once

#include "journal/disk.hpp"

namespace tuowei2::journal {

/// Thrown by the disk step at which crash_after() strikes. Nothing in the product catches it.
struct SimulatedCrash {};

/// Each number is a probability. All may be changed at any time.
struct DiskFaults {
  double delay = 0.5;  // That a request or a job stays unfinished at a poll. 1 stalls the disk.
  double short_transfer = 0.05;
  double failed_write = 0;
  double failed_sync = 0;  // Its data is lost: at once, or silently at the next power cut.
  /// Asked before each blocking sync. If true it fails, though the data stays readable.
  std::function<bool(const std::string& path)> fails_to_sync;
};

/// To crash: destroy the Journal and call crash_process() or cut_power(), in either order. With write or sync
/// faults on, opening a Journal can throw Error; crash and open it again.
class SimDisk final : public Disk {
 public:
  explicit SimDisk(std::uint64_t seed);
  ~SimDisk() override;

  DiskFaults& faults();
  /// Files cannot grow past this in all. It may be set below used_bytes().
  void set_capacity(std::uint64_t bytes);
  std::uint64_t used_bytes() const;

  /// Writes in flight land or not, jobs never run, and the tail is kept.
  void crash_process();
  /// The same; then each unsynced sector, size and name is kept, lost or scrambled, and the boot id changes.
  void cut_power();
  /// The nth write, sync, allocation or change of name from now throws SimulatedCrash instead. 0 disarms.
  void crash_after(std::uint64_t steps);

  /// A file's bytes, to look at or to damage.
  std::span<std::byte> contents(const std::string& name);
  void truncate(const std::string& name, std::uint64_t bytes);

  struct Counts {
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;
    std::uint64_t syncs = 0;
  };
  const Counts& counts() const;

  Folder& folder() override;
  std::string_view writer_name() const override { return "simulated"; }
  std::uint64_t random_word() override;
  void start(Request request) override;
  void run_beside(std::function<void()> job, std::function<void()> done) override;
  bool has_pending() const override;
  bool poll() override;
  void wait() override;
  void abandon() noexcept override;
  int descriptor() const override { return -1; }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuowei2::journal
