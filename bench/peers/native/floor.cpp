// The floor of the managed lane: only the work that it cannot avoid. A relay copies each message into a
// mapped tail file, numbers it within its key, checksums it, writes it to disk through io_uring, copies it to
// each group and takes each group's ack. Records have one size, and there is no routing, retry, timer, sleep
// or recovery.
#include <fcntl.h>
#include <isa-l/crc.h>
#include <liburing.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <stdexcept>
#include <vector>

#include "harness.hpp"

namespace peers {
namespace {

constexpr std::uint64_t kKeys = 10'000;

/// About what a managed message carries beside its payload.
struct Envelope {
  std::uint64_t id;
  std::uint64_t key;  // Never 0.
  std::uint64_t place_in_key;
  std::array<std::uint64_t, 3> trace_and_time;
};

/// One writer and one reader, each of which has its own copy of this.
class Queue {
 public:
  Queue(std::size_t slot_bytes, std::size_t slots)
      : slot_bytes_{slot_bytes}, slots_{slots}, data_{static_cast<char*>(shared_bytes(slot_bytes * slots))} {}

  std::size_t free_slots() {
    if (written_ - read_ == slots_) read_ = counts_->read.load(std::memory_order_acquire);
    return slots_ - (written_ - read_);
  }
  std::size_t full_slots() {
    if (written_ == read_) written_ = counts_->written.load(std::memory_order_acquire);
    return written_ - read_;
  }
  char* push() { return slot(written_++); }
  const char* pop() { return slot(read_++); }
  void publish() { counts_->written.store(written_, std::memory_order_release); }
  void release() { counts_->read.store(read_, std::memory_order_release); }

 private:
  struct Counts {
    alignas(128) std::atomic<std::uint64_t> written;
    alignas(128) std::atomic<std::uint64_t> read;
  };
  char* slot(std::uint64_t number) const { return data_ + (number & (slots_ - 1)) * slot_bytes_; }

  std::size_t slot_bytes_;
  std::size_t slots_;
  char* data_;
  Counts* counts_ = new (shared_bytes(sizeof(Counts))) Counts{};
  std::uint64_t written_ = 0;
  std::uint64_t read_ = 0;
};

class KeyTable {
 public:
  struct Entry {
    std::uint64_t key;
    std::uint64_t delivered;
    std::uint64_t acked;
  };

  Entry& operator[](std::uint64_t key) {
    std::size_t place = key * 0x9e37'79b9'7f4a'7c15 >> (64 - kBits);
    while (entries_[place].key != key) {
      if (entries_[place].key == 0) {
        entries_[place].key = key;
      } else {
        place = (place + 1) % (1U << kBits);
      }
    }
    return entries_[place];
  }

 private:
  static constexpr int kBits = 15;
  std::vector<Entry> entries_ = std::vector<Entry>(1U << kBits);
};

class Journal {
 public:
  explicit Journal(const std::string& path) : file_{open(path.c_str(), O_CREAT | O_WRONLY | O_DIRECT, 0600)} {
    check_call(file_ >= 0, "open the journal");
    const int tail = open((path + ".tail").c_str(), O_CREAT | O_RDWR, 0600);
    check_call(tail >= 0 && fallocate(tail, 0, 0, kTailBytes) == 0, "make the tail");
    tail_ = static_cast<char*>(mmap(nullptr, kTailBytes, PROT_READ | PROT_WRITE, MAP_SHARED, tail, 0));
    check_call(tail_ != MAP_FAILED, "map the tail");
    std::memset(tail_, 0, kTailBytes);
    errno = -io_uring_queue_init(kBlocks, &uring_, 0);
    check_call(errno == 0, "use io_uring");
  }

  /// Room for at least one record.
  std::span<char> room_for(std::size_t record_bytes) {
    if (used_bytes_ + record_bytes > kRecordsBytes) write_block();
    return {block() + used_bytes_, kRecordsBytes - used_bytes_};
  }

  void commit(std::size_t bytes) {
    auto* start = reinterpret_cast<unsigned char*>(block() + used_bytes_);
    checksum_ = crc32_iscsi(start, static_cast<int>(bytes), checksum_);
    used_bytes_ += bytes;
  }

  void make_durable() {
    write_block();
    while (in_flight_.any()) await_write();
    check_call(fdatasync(file_) == 0, "sync the journal");
  }

 private:
  static constexpr std::size_t kBlocks = 8;
  static constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
  static constexpr std::size_t kTailBytes = kBlocks * kBlockBytes;
  static constexpr std::size_t kRecordsBytes = kBlockBytes - sizeof(std::uint32_t);
  static constexpr std::size_t kFileBlocks = 448;  // Then it is written over, as segments are recycled.

  char* block() const { return tail_ + number_ % kBlocks * kBlockBytes; }

  void write_block() {
    std::memcpy(block() + kRecordsBytes, &checksum_, sizeof checksum_);
    io_uring_sqe* write = io_uring_get_sqe(&uring_);
    io_uring_prep_write(write, file_, block(), kBlockBytes, number_ % kFileBlocks * kBlockBytes);
    io_uring_sqe_set_data64(write, number_ % kBlocks);
    in_flight_.set(number_++ % kBlocks);
    io_uring_submit(&uring_);
    used_bytes_ = 0;
    while (in_flight_.test(number_ % kBlocks)) await_write();
  }

  void await_write() {
    io_uring_cqe* done = nullptr;
    if (io_uring_wait_cqe(&uring_, &done) != 0 || done->res != kBlockBytes) {
      throw std::runtime_error{"cannot write the journal"};
    }
    in_flight_.reset(io_uring_cqe_get_data64(done));
    io_uring_cqe_seen(&uring_, done);
  }

  int file_;
  char* tail_;
  io_uring uring_{};
  std::bitset<kBlocks> in_flight_;
  std::uint64_t number_ = 0;
  std::size_t used_bytes_ = 0;
  std::uint32_t checksum_ = 0;
};

struct Group {
  Queue deliveries;
  Queue acks;
  KeyTable keys;
};

void send(Source& source, Queue outbox) {
  source.begin();
  while (source.has_more()) {
    while (outbox.free_slots() == 0) sched_yield();
    char* record = outbox.push();
    const std::uint64_t id = source.count();
    new (record) Envelope{id, 1 + id % kKeys, 0, {id, ~id, 0}};
    source.write_next(record + sizeof(Envelope));
    outbox.publish();
  }
}

void receive(Sink& sink, Queue deliveries, Queue acks) {
  sink.begin();
  while (sink.has_more()) {
    const std::size_t batch = std::min(deliveries.full_slots(), acks.free_slots());
    if (batch == 0) {
      sched_yield();
      continue;
    }
    for (std::size_t taken = 0; taken < batch; ++taken) {
      const char* record = deliveries.pop();
      sink.take({record + sizeof(Envelope), sink.work().payload_bytes});
      std::memcpy(acks.push(), record + offsetof(Envelope, key), sizeof(Envelope::key));
    }
    deliveries.release();
    acks.publish();
  }
}

void pass_on(Queue& outbox, Journal& journal, std::span<Group> groups, std::size_t record_bytes) {
  std::size_t batch = std::min<std::size_t>(outbox.full_slots(), 512);
  for (Group& group : groups) batch = std::min(batch, group.deliveries.free_slots());
  if (batch == 0) return;
  const std::span<char> room = journal.room_for(record_bytes);
  const std::size_t bytes = std::min(batch, room.size() / record_bytes) * record_bytes;
  for (char* record = room.data(); record < room.data() + bytes; record += record_bytes) {
    std::memcpy(record, outbox.pop(), record_bytes);
    auto& envelope = *reinterpret_cast<Envelope*>(record);
    for (Group& group : groups) {
      envelope.place_in_key = ++group.keys[envelope.key].delivered;
      std::memcpy(group.deliveries.push(), record, record_bytes);
    }
  }
  journal.commit(bytes);
  outbox.release();
  for (Group& group : groups) group.deliveries.publish();
}

std::size_t take_acks(Group& group) {
  const std::size_t batch = group.acks.full_slots();
  for (std::size_t taken = 0; taken < batch; ++taken) {
    ++group.keys[*reinterpret_cast<const std::uint64_t*>(group.acks.pop())].acked;
  }
  if (batch != 0) group.acks.release();
  return batch;
}

void relay(Part& part, Queue outbox, std::vector<Group> groups, std::size_t record_bytes) {
  Journal journal{part.work().address};
  part.begin();
  for (std::uint64_t unsettled = part.work().count * groups.size(); unsettled != 0;) {
    pass_on(outbox, journal, groups, record_bytes);
    for (Group& group : groups) unsettled -= take_acks(group);
  }
  journal.make_durable();
}

Peer prepare(const Work& work) {
  const std::size_t record_bytes = sizeof(Envelope) + (work.payload_bytes + 7) / 8 * 8;
  const std::size_t slots = work.payload_bytes > 512 ? 2048 : 8192;
  const Queue outbox{record_bytes, slots};
  std::vector<Group> groups;
  while (groups.size() < work.groups)
    groups.push_back({{record_bytes, slots}, {sizeof(Envelope::key), 2 * slots}, {}});
  return {
      [=](Source& source) { send(source, outbox); },
      [=](Sink& sink, std::uint32_t group) { receive(sink, groups[group].deliveries, groups[group].acks); },
      [=](Part& part) { relay(part, outbox, groups, record_bytes); }};
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) { return peers::run(argc, argv, peers::prepare); }
