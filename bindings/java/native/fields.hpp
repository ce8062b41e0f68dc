// All that a call needs crosses in one piece: numbers of 8 bytes, and runs of bytes after a size of 4, in the
// host's byte order. FieldWriter.java and FieldReader.java are the other side.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "tuowei2/tuowei2.h"

namespace tuowei2::java {

/// Like snprintf, it goes on counting once the room has run out.
class FieldWriter {
 public:
  explicit FieldWriter(std::span<char> room) : room_{room} {}

  void number(std::int64_t value) { append(&value, sizeof value); }
  void bytes(tuowei2_bytes value) {
    const auto size = static_cast<std::int32_t>(value.size);
    append(&size, sizeof size);
    if (size == kTraceIdBytes) {
      append(value.data, kTraceIdBytes);  // In line, and in the pieces in which it has just been written.
    } else if (size != 0) {
      append(value.data, value.size);
    }
  }

  std::size_t size() const { return size_; }

 private:
  static constexpr std::int32_t kTraceIdBytes = 32;

  void append(const void* data, std::size_t size) {
    if (size_ + size <= room_.size()) std::memcpy(room_.data() + size_, data, size);
    size_ += size;
  }

  std::span<char> room_;
  std::size_t size_ = 0;
};

/// Trusts its input, which only our own jar writes.
class FieldReader {
 public:
  explicit FieldReader(tuowei2_bytes fields) : rest_{fields.data, fields.size} {}

  bool done() const { return rest_.empty(); }
  std::int64_t number() { return read<std::int64_t>(); }
  tuowei2_bytes bytes() { return take(static_cast<std::size_t>(read<std::int32_t>())); }

 private:
  tuowei2_bytes take(std::size_t size) {
    const tuowei2_bytes taken{rest_.data(), size};
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class Number>
  Number read() {
    Number value{};
    std::memcpy(&value, take(sizeof value).data, sizeof value);
    return value;
  }

  std::span<const char> rest_;
};

}  // namespace tuowei2::java
