// A small stand-in for the supervisor: it sends, acks and checkpoints, and knows what each restart may find.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <set>

#include "journal/journal.hpp"
#include "sim_disk.hpp"

namespace tuowei2::journal {

Options small_options();

/// Fills a reserved record with a message whose every byte follows from `id`.
void write_message(std::byte* record, std::size_t record_bytes, MessageId id, WallTime time);
bool is_intact(const layout::MessageHeader& message);
/// A kChange record of `words`.
ByteBuffer change_of(std::span<const std::uint64_t> words);

/// The message of the Error that `action` throws, which must have this code.
std::string error_of(tuowei2_code code, const std::function<void()>& action);

class Rig {
 public:
  enum class Loss : std::uint8_t { kNothingStored, kNothingDurable, kAnything };

  explicit Rig(Disk& disk, Options settings = small_options());

  /// Opens the journal, and checks that it has replayed a prefix of what was written.
  void open(Loss loss = Loss::kNothingStored);
  void crash() { journal_.reset(); }
  void restart(Loss loss = Loss::kNothingStored) {
    crash();
    open(loss);
  }
  Journal* operator->() { return &*journal_; }

  /// Adds a message and its mark to the open batch. 0 if there is no room now.
  MessageId try_send(std::size_t record_bytes);
  /// Pumps until it fits, and commits. 0 if the journal reports trouble instead.
  MessageId send(std::size_t record_bytes = 200);
  void ack(MessageId id, std::size_t padding_words = 0);
  void commit();

  /// One turn: pumps, and takes a checkpoint if one is wanted.
  bool turn();
  /// Turns until `done`. Time passes, and the disk is waited for, only as the journal asks.
  void run_until(const std::function<bool()>& done);
  void sync();
  void checkpoint();
  /// Runs until the journal has nothing left to do, ever.
  void settle();

  /// Through find().
  Lookup read(MessageId id);
  void expect_live_messages_intact();

  const std::set<MessageId>& live() const { return live_; }
  bool has_logged(std::string_view text) const;

  Options options;
  Now now{Instant{std::chrono::hours{1}}, WallTime{std::chrono::hours{1}}};
  bool takes_checkpoints = true;
  std::uint64_t live_record_bytes = 0;  // No live message is larger.

 private:
  struct Step {
    std::uint64_t digest;
    Position position;
    bool may_end_batch;
  };

  void apply(ByteView record);
  void append(std::span<const std::uint64_t> words);
  void start_checkpoint();
  bool wait();

  Disk& disk_;
  std::vector<std::string> log_;
  std::optional<Journal> journal_;
  std::set<MessageId> live_;
  std::uint64_t digest_ = 0;  // Of every record so far, in order.
  std::vector<Step> history_{{0, 0, true}};
  std::size_t stored_ = 0;
  std::size_t durable_ = 0;
  MessageId highest_id_ = 0;
};

/// A rig on a simulated disk of its own, already open.
struct SimRig {
  explicit SimRig(std::uint64_t seed = 1, Options options = small_options())
      : disk{seed}, rig{disk, std::move(options)} {
    rig.open();
  }
  void cut_power() {
    rig.crash();
    disk.cut_power();
  }

  SimDisk disk;
  Rig rig;
};

}  // namespace tuowei2::journal
