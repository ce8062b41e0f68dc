// The two real disks. They differ only in how a Request is carried out.
#include <fmt/core.h>
#include <liburing.h>

#include <deque>
#include <system_error>

#include "journal/posix_folder.hpp"
#include "journal/workers.hpp"
#include "model/check.hpp"
#include "os/poller.hpp"
#include "os/wait.hpp"

namespace tuowei2::journal {
namespace {

class RealDisk : public Disk {
 public:
  explicit RealDisk(std::unique_ptr<Folder> folder) : folder_{std::move(folder)} {
    watch(jobs_.descriptor());
  }

  Folder& folder() final { return *folder_; }
  std::uint64_t random_word() final { return os::random_word(); }
  int descriptor() const final { return poller_.descriptor(); }

  void run_beside(std::function<void()> job, std::function<void()> done) final {
    jobs_.run(std::move(job), std::move(done));
  }

  bool has_pending() const final { return has_requests() || jobs_.has_pending(); }

  bool poll() final {
    const bool finished = poll_requests();
    return jobs_.poll() || finished;
  }

  void wait() final {
    while (!poll()) {
      invariant(has_pending(), "the journal waits only for work that is under way");
      poller_.wait();
    }
  }

  void abandon() noexcept final {
    abandon_requests();
    jobs_.abandon();
  }

 protected:
  void watch(int fd) { poller_.add(fd, os::Poller::Watch::kReadable, 0); }

 private:
  virtual bool has_requests() const = 0;
  virtual bool poll_requests() = 0;
  virtual void abandon_requests() noexcept = 0;

  std::unique_ptr<Folder> folder_;
  os::Poller poller_;
  Workers jobs_{2, Workers::Manner::kGivesWay};  // So that a compaction does not hold up the next spare.
};

class PlainDisk final : public RealDisk {
 public:
  explicit PlainDisk(std::unique_ptr<Folder> folder) : RealDisk{std::move(folder)} {
    watch(requests_.descriptor());
  }

  std::string_view writer_name() const override { return "plain"; }

  void start(Request request) override {
    const auto work = std::make_shared<std::pair<Request, std::int64_t>>(std::move(request), 0);
    requests_.run([work] { work->second = carry_out(work->first); },
                  [work] { work->first.done(work->second); });
  }

 private:
  static std::int64_t carry_out(const Request& request) {
    try {
      switch (request.kind) {
        case Request::Kind::kRead:
          return static_cast<std::int64_t>(request.file->read(request.offset, request.bytes));
        case Request::Kind::kWrite:
          request.file->write(request.offset, request.bytes);
          break;
        case Request::Kind::kSync:
          request.file->sync();
      }
      return std::ssize(request.bytes);
    } catch (const DiskError& failure) {
      return -failure.cause();
    }
  }

  bool has_requests() const override { return requests_.has_pending(); }
  bool poll_requests() override { return requests_.poll(); }
  void abandon_requests() noexcept override { requests_.abandon(); }

  Workers requests_{3, Workers::Manner::kUsual};  // A write, a sync and a read at once.
};

struct RingCloser {
  void operator()(io_uring* ring) const {
    ::io_uring_queue_exit(ring);
    delete ring;
  }
};
using Uring = std::unique_ptr<io_uring, RingCloser>;

class UringDisk final : public RealDisk {
 public:
  UringDisk(std::unique_ptr<Folder> folder, Uring ring)
      : RealDisk{std::move(folder)}, ring_{std::move(ring)} {
    watch(ring_->ring_fd);
  }

  std::string_view writer_name() const override { return "io_uring"; }

  void start(Request request) override {
    const Request::Kind kind = request.kind;
    if (kind == Request::Kind::kWrite) unsynced_bytes_ += request.bytes.size();
    queue(std::move(request));
    submit();
    // In a flood we do not rest, so a worker that woke on this core would leave the disk idle for a time
    // slice.
    if (kind != Request::Kind::kRead && unsynced_bytes_ >= kFloodBytes) os::offer_core();
    if (kind == Request::Kind::kSync) unsynced_bytes_ = 0;
  }

  void start_all(std::vector<Request> requests) override {
    for (Request& request : requests) {
      if (::io_uring_sq_space_left(ring_.get()) == 0) submit();
      queue(std::move(request));
    }
    submit();
  }

 private:
  static constexpr std::size_t kFloodBytes = std::size_t{1} << 20;

  void queue(Request request) {
    io_uring_sqe* entry = ::io_uring_get_sqe(ring_.get());
    const int fd = descriptor_of(*request.file);
    const auto size = static_cast<unsigned>(request.bytes.size());
    switch (request.kind) {
      case Request::Kind::kRead:
        ::io_uring_prep_read(entry, fd, request.bytes.data(), size, request.offset);
        break;
      case Request::Kind::kWrite:
        ::io_uring_prep_write(entry, fd, request.bytes.data(), size, request.offset);
        // Left to a kernel worker, as a sync is. Even a try that must not block can wait many milliseconds
        // for ext4's lock on the extents of a new file.
        ::io_uring_sqe_set_flags(entry, IOSQE_ASYNC);
        break;
      case Request::Kind::kSync:
        ::io_uring_prep_fsync(entry, fd, IORING_FSYNC_DATASYNC);
    }
    ::io_uring_sqe_set_data(entry, queued_.emplace_back(std::make_unique<Request>(std::move(request))).get());
  }

  void submit() {
    while (!queued_.empty()) {
      const int result = ::io_uring_submit(ring_.get());
      if (result < 0 && result != -EINTR && result != -EAGAIN)
        throw DiskError{"use io_uring on", queued_.front()->file->path(), -result};
      for (int taken = 0; taken < result; ++taken, ++in_flight_) {
        std::ignore = queued_.front().release();
        queued_.pop_front();
      }
    }
  }

  std::unique_ptr<Request> take(io_uring_cqe* completion) {
    std::unique_ptr<Request> request{static_cast<Request*>(::io_uring_cqe_get_data(completion))};
    ::io_uring_cqe_seen(ring_.get(), completion);
    --in_flight_;
    return request;
  }

  bool has_requests() const override { return in_flight_ != 0; }

  bool poll_requests() override {
    bool finished = false;
    for (io_uring_cqe* completion = nullptr;
         in_flight_ != 0 && ::io_uring_peek_cqe(ring_.get(), &completion) == 0;) {
      const int result = completion->res;
      take(completion)->done(result);
      finished = true;
    }
    return finished;
  }

  void abandon_requests() noexcept override {
    while (in_flight_ != 0) {
      io_uring_cqe* completion = nullptr;
      if (::io_uring_wait_cqe(ring_.get(), &completion) == 0) take(completion);
    }
  }

  Uring ring_;
  std::deque<std::unique_ptr<Request>> queued_;
  std::size_t in_flight_ = 0;
  std::size_t unsynced_bytes_ = 0;
};

/// Null, with one log line, where io_uring is forbidden or too old.
Uring make_uring(const Log& log) {
  auto memory = std::make_unique<io_uring>();
  io_uring_params parameters{.cq_entries = 512, .flags = IORING_SETUP_CQSIZE};
  int cause = -::io_uring_queue_init_params(32, memory.get(), &parameters);
  if (cause == 0) {
    Uring ring{memory.release()};
    // This feature came with the plain read and write operations, in Linux 5.6.
    if ((parameters.features & IORING_FEAT_RW_CUR_POS) != 0) return ring;
    cause = ENOSYS;
  }
  log(Severity::kInfo, fmt::format("io_uring is not available ({}), so the journal uses plain writes",
                                   std::generic_category().message(cause)));
  return nullptr;
}

}  // namespace

std::unique_ptr<Disk> open_disk(const std::string& folder, const Log& log, Writer writer) {
  auto locked = lock_folder(folder);
  if (Uring ring = writer == Writer::kBest ? make_uring(log) : nullptr) {
    return std::make_unique<UringDisk>(std::move(locked), std::move(ring));
  }
  return std::make_unique<PlainDisk>(std::move(locked));
}

}  // namespace tuowei2::journal
