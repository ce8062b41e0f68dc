// The journal: stores records in order, finds messages by id, and recovers after a crash.
#pragma once

#include "journal/disk.hpp"
#include "model/id_set.hpp"
#include "model/record_header.hpp"
#include "model/snapshot.hpp"

namespace tuowei2::journal {

/// A place in the journal's stream of bytes. Rises with each record.
using Position = std::uint64_t;

struct Options {
  std::uint64_t segment_bytes = std::uint64_t{64} << 20;
  std::uint32_t keep_segments = 7;
  bool fsync_always = false;
  Duration fsync_interval = std::chrono::milliseconds{100};
  std::uint64_t max_payload_bytes = std::uint64_t{8} << 20;
  Log log = [](Severity, std::string_view) {};
  /// Told the journal's identity before the first record is replayed.
  std::function<void(std::uint64_t identity)> on_identity = [](std::uint64_t) {};
};

class Journal {
 public:
  /// `replay` must not call the journal.
  Journal(Disk& disk, Options options, const std::function<void(ByteView record)>& replay);
  ~Journal();

  std::uint64_t identity() const;

  std::byte* reserve_message(std::size_t record_bytes);
  MessageId add_message(std::byte* record);
  MessageId next_id() const;
  void append(ByteView record);
  bool has_room_for_changes() const;
  void commit();

  bool pump(Now now);
  Instant next_deadline() const;
  void request_sync();
  MessageId durable_id() const;
  Position position() const;
  Position durable_position() const;
  void close();

  Lookup find(MessageId id);
  Lookup fetch(MessageId id);
  MessageId first_id() const;
  MessageId first_id_near(WallTime time) const;

  std::string_view trouble() const;
  JournalSnapshot snapshot() const;

  bool wants_checkpoint(Now now) const;
  void checkpoint(ByteBuffer records, IdSet live, std::uint64_t live_bytes);
  bool is_maintaining() const;
};

}  // namespace tuowei2::journal
