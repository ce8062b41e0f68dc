// What a simulated disk stores, and how much of it survives each fault.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <random>

#include "journal/blocks.hpp"
#include "model/check.hpp"
#include "sim_disk.hpp"

namespace tuowei2::journal {

inline constexpr std::size_t kSectorBytes = 512;

struct Inode {
  struct Unsynced {
    std::array<std::byte, kBlockBytes> durable;
    std::uint64_t written_at = 0;
    bool is_dropped = false;  // A sync failed, and no later one will write it.
  };

  Blocks memory;
  std::uint64_t size = 0;
  std::uint64_t durable_size = 0;
  std::map<std::uint64_t, Unsynced> unsynced;  // By offset.
  bool is_mapped = false;

  void resize(std::uint64_t bytes) {
    if (bytes > memory.size()) {
      Blocks larger{std::max(bytes, 2 * memory.size())};
      std::copy_n(memory.data(), size, larger.data());
      memory = std::move(larger);
    }
    if (bytes < size) std::memset(memory.data() + bytes, 0, size - bytes);
    unsynced.erase(unsynced.lower_bound(bytes), unsynced.end());
    size = bytes;
    durable_size = std::min(durable_size, size);
  }
};

struct Medium {
  using Names = std::map<std::string, std::shared_ptr<Inode>>;
  /// A creation has no `from`, and a removal no `to`.
  struct NameChange {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;

    void apply(Names& names) const {
      if (const auto old = names.find(from); old != names.end() && old->second == inode) names.erase(old);
      if (to.empty()) return;
      std::erase_if(names, [&](const auto& name) { return name.second == inode; });
      names[to] = inode;
    }
  };

  explicit Medium(std::uint64_t seed) : random{seed} {}

  bool chance(double probability) { return static_cast<double>(random() >> 11) * 0x1p-53 < probability; }

  void step() {
    if (steps_to_crash == 0) return;
    if (--steps_to_crash == 0) throw SimulatedCrash{};
  }

  std::uint64_t used_bytes() const {
    std::uint64_t total = 0;
    for (const auto& [name, inode] : names) total += inode->size;
    return total;
  }
  std::uint64_t free_bytes() const { return capacity - std::min(capacity, used_bytes()); }

  void change_name(const NameChange& change) {
    step();
    change.apply(names);
    unsynced_names.push_back(change);
  }

  int grow(Inode& inode, std::uint64_t bytes) const {
    if (bytes <= inode.size) return 0;
    inode.resize(std::min(bytes, inode.size + block_floor(free_bytes())));
    return inode.size == bytes ? 0 : ENOSPC;
  }

  std::size_t read(const Inode& inode, std::uint64_t offset, std::span<std::byte> into) {
    check_aligned(offset, into);
    if (offset >= inode.size) return 0;
    const std::size_t bytes = std::min(into.size(), inode.size - offset);
    std::copy_n(inode.memory.data() + offset, bytes, into.data());
    counts.read_bytes += bytes;
    return bytes;
  }

  int write(Inode& inode, std::uint64_t offset, ByteView bytes) {
    check_aligned(offset, bytes);
    if (const int cause = grow(inode, offset + bytes.size())) return cause;
    const bool fails = chance(faults.failed_write);
    if (fails) bytes = bytes.first(block_floor(random() % (bytes.size() + 1)));
    for (std::uint64_t at = offset; at < offset + bytes.size(); at += kBlockBytes) {
      const auto [block, is_new] = inode.unsynced.try_emplace(at);
      if (is_new) std::copy_n(inode.memory.data() + at, kBlockBytes, block->second.durable.data());
      block->second.written_at = ++clock;
      block->second.is_dropped = false;
    }
    std::ranges::copy(bytes, inode.memory.data() + offset);
    counts.written_bytes += bytes.size();
    return fails ? EIO : 0;
  }

  /// Covers only the writes that had finished when it began.
  int sync(Inode& inode, std::uint64_t began_at) {
    ++counts.syncs;
    if (!chance(faults.failed_sync)) {
      std::erase_if(inode.unsynced, [&](const auto& block) {
        return block.second.written_at <= began_at && !block.second.is_dropped;
      });
      inode.durable_size = inode.size;
      return 0;
    }
    const bool stays_readable = chance(0.5);
    for (auto& [offset, block] : inode.unsynced) {
      block.is_dropped = true;
      if (!stays_readable) std::ranges::copy(block.durable, inode.memory.data() + offset);
    }
    if (!stays_readable) inode.unsynced.clear();
    return EIO;
  }

  void cut_power() {
    boot_id += 2;
    for (const NameChange& change : std::exchange(unsynced_names, {})) {
      if (chance(0.5)) change.apply(durable_names);
    }
    names = durable_names;
    constexpr std::array kHarshness = {0.0, 0.02, 0.3, 1.0};
    const double harshness = kHarshness[random() % kHarshness.size()];
    for (const auto& [name, inode] : names) {
      for (const auto& [offset, block] : std::exchange(inode->unsynced, {})) {
        for (std::size_t at = 0; at < kBlockBytes; at += kSectorBytes) {
          if (!block.is_dropped && !chance(harshness)) continue;
          std::byte* sector = inode->memory.data() + offset + at;
          std::copy_n(block.durable.data() + at, kSectorBytes, sector);
          if (chance(0.5)) scramble({sector, kSectorBytes});
        }
      }
      if (inode->is_mapped && chance(0.5))
        scramble({inode->memory.data(), std::min(inode->size, 2 * kBlockBytes)});
      if (chance(0.5)) inode->resize(inode->durable_size);
      inode->durable_size = inode->size;
    }
  }

  void scramble(std::span<std::byte> bytes) {
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      const std::uint64_t word = random();
      std::memcpy(bytes.data() + at, &word, sizeof word);
    }
  }

  static void check_aligned(std::uint64_t offset, ByteView bytes) {
    invariant((offset | bytes.size() | reinterpret_cast<std::uintptr_t>(bytes.data())) % kBlockBytes == 0,
              "reads and writes are aligned for O_DIRECT");
  }

  std::mt19937_64 random;
  DiskFaults faults;
  SimDisk::Counts counts;
  std::uint64_t capacity = std::uint64_t{1} << 40;
  std::uint64_t steps_to_crash = 0;
  std::uint64_t clock = 0;
  std::uint64_t boot_id = 1;
  Names names;
  Names durable_names;
  std::vector<NameChange> unsynced_names;
};

class SimFile final : public File {
 public:
  SimFile(Medium& medium, std::shared_ptr<Inode> inode, std::string path)
      : medium_{medium}, inode_{std::move(inode)}, path_{std::move(path)} {}

  Inode& inode() const { return *inode_; }
  const std::string& path() const override { return path_; }
  std::uint64_t size() const override { return inode_->size; }
  std::size_t read(std::uint64_t offset, std::span<std::byte> into) override {
    return medium_.read(*inode_, offset, into);
  }
  void write(std::uint64_t offset, ByteView bytes) override {
    medium_.step();
    check("write", medium_.write(*inode_, offset, bytes));
  }
  void sync() override {
    medium_.step();
    if (medium_.faults.fails_to_sync && medium_.faults.fails_to_sync(path_)) check("sync", EIO);
    check("sync", medium_.sync(*inode_, medium_.clock));
  }
  void allocate(std::uint64_t bytes) override {
    medium_.step();
    check("allocate space for", medium_.grow(*inode_, bytes));
  }
  std::span<std::byte> map() override {
    inode_->is_mapped = true;
    return inode_->memory.bytes().first(inode_->size);
  }
  void touch(std::span<std::byte> /*pages*/) override {}

 private:
  void check(std::string_view action, int cause) const {
    if (cause != 0) throw DiskError{action, path_, cause};
  }

  Medium& medium_;
  std::shared_ptr<Inode> inode_;
  std::string path_;
};

class SimFolder final : public Folder {
 public:
  explicit SimFolder(Medium& medium) : medium_{medium} {}

  const std::string& path() const override { return path_; }
  std::vector<std::string> list() override {
    std::vector<std::string> names;
    names.reserve(medium_.names.size());
    for (const auto& [name, inode] : medium_.names) names.push_back(name);
    return names;
  }
  std::shared_ptr<File> open(const std::string& name, Open mode) override {
    if (!medium_.names.contains(name)) {
      if (mode == Open::kRead) return nullptr;
      medium_.change_name({"", name, std::make_shared<Inode>()});
    }
    return std::make_shared<SimFile>(medium_, medium_.names.at(name), path_of(name));
  }
  void rename(const std::string& from, const std::string& to) override {
    if (!medium_.names.contains(from)) throw DiskError{"rename", path_of(from), ENOENT};
    medium_.change_name({from, to, medium_.names.at(from)});
  }
  void remove(const std::string& name) override {
    if (medium_.names.contains(name)) medium_.change_name({name, "", medium_.names.at(name)});
  }
  void sync() override {
    medium_.step();
    if (medium_.chance(medium_.faults.failed_sync)) throw DiskError{"sync", path_, EIO};
    medium_.durable_names = medium_.names;
    medium_.unsynced_names.clear();
  }
  Space space() override { return {medium_.capacity, medium_.free_bytes()}; }
  std::uint64_t boot_id() override { return medium_.boot_id; }
  bool is_in_use() override { return false; }

 private:
  Medium& medium_;
  std::string path_ = "/simulated";
};

}  // namespace tuowei2::journal
