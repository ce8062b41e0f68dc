// All that the journal asks of the system: one folder of files, and ways to work on them without waiting.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/types.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::journal {

enum class Severity : std::uint8_t { kInfo, kWarning, kError };
using Log = std::function<void(Severity, std::string_view text)>;

/// Every read and write is aligned to this, in the file and in memory.
inline constexpr std::size_t kBlockBytes = 4096;
constexpr std::uint64_t block_floor(std::uint64_t bytes) { return bytes & ~std::uint64_t{kBlockBytes - 1}; }
constexpr std::uint64_t block_ceiling(std::uint64_t bytes) { return block_floor(bytes + kBlockBytes - 1); }

/// "cannot <action> <path>: <what errno says>", with advice where there is some.
class DiskError : public Error {
 public:
  DiskError(std::string_view action, std::string_view path, int cause);
  int cause() const { return cause_; }

 private:
  int cause_;
};

/// Every call blocks, may come from any thread, and throws DiskError.
class File {
 public:
  virtual ~File() = default;
  virtual const std::string& path() const = 0;
  virtual std::uint64_t size() const = 0;
  /// Reads less only at the end of the file.
  virtual std::size_t read(std::uint64_t offset, std::span<std::byte> into) = 0;
  virtual void write(std::uint64_t offset, ByteView bytes) = 0;
  virtual void sync() = 0;
  /// Takes disk space for the first `bytes`. A failure may leave part of it taken.
  virtual void allocate(std::uint64_t bytes) = 0;
  /// The whole file, for as long as this object lives. At most once.
  virtual std::span<std::byte> map() = 0;
  /// Takes the page faults that writing to this part of the mapping would. Never fails.
  virtual void touch(std::span<std::byte> pages) = 0;
};

enum class Open : std::uint8_t {
  kRead,
  kWrite,  // Creates the file if need be.
  kMap,    // The same, for a file that is written only through map().
};

struct Space {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
};

/// Every call blocks, may come from any thread, and throws DiskError.
class Folder {
 public:
  virtual ~Folder() = default;
  virtual const std::string& path() const = 0;
  /// Sorted.
  virtual std::vector<std::string> list() = 0;
  /// Null if there is no such file to read.
  virtual std::shared_ptr<File> open(const std::string& name, Open mode) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// A missing file is no failure.
  virtual void remove(const std::string& name) = 0;
  /// Makes the names durable.
  virtual void sync() = 0;
  virtual Space space() = 0;
  /// Changes when the machine restarts. Never 0.
  virtual std::uint64_t boot_id() = 0;
  /// Whether another process has the folder's lock.
  virtual bool is_in_use() = 0;

  std::string path_of(std::string_view name) const { return path() + "/" + std::string{name}; }
};

struct Request {
  enum class Kind : std::uint8_t { kRead, kWrite, kSync };
  Kind kind;
  std::shared_ptr<File> file;
  std::uint64_t offset = 0;
  std::span<std::byte> bytes;
  /// Gets the bytes moved, which may be fewer than were asked for, or minus the errno.
  std::function<void(std::int64_t result)> done;
};

/// For one thread. Requests and jobs finish in any order, and each `done` runs inside poll() or wait().
class Disk {
 public:
  virtual ~Disk() = default;
  virtual Folder& folder() = 0;
  virtual std::string_view writer_name() const = 0;
  /// Seeds a new journal's identity.
  virtual std::uint64_t random_word() = 0;

  virtual void start(Request request) = 0;
  /// May be much cheaper than one by one.
  virtual void start_all(std::vector<Request> requests) {
    for (Request& request : requests) start(std::move(request));
  }
  /// Runs `job` on another thread. What it throws comes out of poll() or wait(), in place of `done`.
  virtual void run_beside(std::function<void()> job, std::function<void()> done) = 0;
  /// Whether some `done` is still to run.
  virtual bool has_pending() const = 0;
  /// True if something finished. Makes no system call otherwise.
  virtual bool poll() = 0;
  /// Blocks until something finishes. Something must be under way.
  virtual void wait() = 0;
  /// Returns once nothing under way can touch the caller's memory. No `done` of theirs runs.
  virtual void abandon() noexcept = 0;

  /// Readable in epoll while a completion awaits Journal::pump(). Never read it.
  virtual int descriptor() const = 0;
};

enum class Writer : std::uint8_t { kBest, kPlain };

/// Takes the folder's lock, and waits for a dead process's late writes. Throws if a supervisor is using it.
std::unique_ptr<Disk> open_disk(const std::string& folder, const Log& log, Writer writer = Writer::kBest);

}  // namespace tuowei2::journal
