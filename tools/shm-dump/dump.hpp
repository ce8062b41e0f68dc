// What shm-dump saw. A saved file is these structs, encoded: change kFileHeading in dump.cpp with them.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "model/types.hpp"

namespace tuowei2::dump {

struct Field {
  std::string name;
  std::variant<std::uint64_t, std::string> value;
};

struct Record {
  std::uint64_t position = 0;
  std::uint64_t bytes = 0;
  bool is_read = false;  // By every reader, so the writer is free to overwrite it.
  std::string kind;
  std::vector<Field> fields;
  std::optional<std::string> payload;  // Only on request, and only its start.
};

struct Reader {
  std::string name;
  std::optional<std::uint64_t> position;  // Unknown if its own memory is out of reach.
  std::uint64_t lag_bytes = 0;
  std::uint64_t lag_records = 0;
  std::optional<std::uint64_t> missed;  // For a `skip` subscriber.
  bool is_asleep = false;
};

struct Ring {
  std::uint32_t number = 0;
  std::string lane;
  std::string carries;  // sends, receipts, deliveries or results; on the direct lane, the event.
  std::string id;       // Of its channel or publisher.
  std::uint32_t pid = 0;
  std::string owner;
  std::uint32_t layout_version = 0;
  std::uint64_t capacity_bytes = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t used_bytes = 0;  // What its writer may not overwrite yet.
  std::vector<Reader> readers;
  std::string damage;
  std::vector<Record> records;
};

struct Dump {
  WallTime time{};
  std::string source;
  bool has_payloads = false;
  std::vector<Ring> rings;
};

/// How much to decode.
struct Detail {
  static constexpr std::size_t kMaxPayloadBytes = 4096;

  std::uint32_t only_ring = 0;  // 0: the records of every ring.
  std::size_t records = 0;      // For each ring: the oldest unread, then the newest that were read.
  bool payloads = false;

  std::size_t records_for(const Ring& ring) const {
    return only_ring == 0 || only_ring == ring.number ? records : 0;
  }
};

// Each throws Error.
void save(const Dump& dump, const std::string& path);
Dump load(const std::string& path);

}  // namespace tuowei2::dump
