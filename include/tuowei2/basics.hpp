// What the rest of the C++ API shares.
#pragma once

#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "tuowei2/error.hpp"
#include "tuowei2/tuowei2.h"

namespace tuowei2 {

/// A timeout that never ends.
inline constexpr std::chrono::nanoseconds kForever = std::chrono::nanoseconds::max();

/// Borrows a payload from a string, or from any contiguous range of bytes.
class Bytes : public std::string_view {
 public:
  Bytes() = default;
  Bytes(const char* text) : std::string_view{text} {}
  Bytes(const void* data, std::size_t size) : std::string_view{static_cast<const char*>(data), size} {}

  template <std::ranges::contiguous_range Range>
    requires(sizeof(std::ranges::range_value_t<Range>) == 1 &&
             !std::is_same_v<std::remove_extent_t<Range>, char>)
  Bytes(const Range& range) : Bytes{std::ranges::data(range), std::ranges::size(range)} {}
};

/// A type that can travel as its bytes. Both sides must lay it out alike, and it must hold no pointer.
template <class Value>
concept Plain = std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value> && !std::ranges::view<Value>;

/// Borrows the bytes of `value`.
template <Plain Value>
Bytes bytes_of(const Value& value) {
  return {std::addressof(value), sizeof value};
}

/// The reverse of bytes_of(). Throws if the payload has another size.
template <Plain Value>
Value from_bytes(std::string_view payload) {
  if (payload.size() != sizeof(Value)) [[unlikely]] {
    throw Error{TUOWEI2_INVALID, "the payload has " + std::to_string(payload.size()) +
                                     " bytes, and the type that it is read as has " +
                                     std::to_string(sizeof(Value))};
  }
  Value value;
  std::memcpy(std::addressof(value), payload.data(), payload.size());
  return value;
}

struct Header {
  std::string_view name;
  std::string_view value;
};

/// Success, or a failure that was not thrown.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(tuowei2_code code, std::string message) : code_{code}, message_{std::move(message)} {}

  bool ok() const { return code_ == TUOWEI2_OK; }
  explicit operator bool() const { return ok(); }
  tuowei2_code code() const { return code_; }
  const std::string& message() const { return message_; }

  void throw_if_failed() const {
    if (!ok()) throw Error{code_, message_};
  }

 private:
  tuowei2_code code_ = TUOWEI2_OK;
  std::string message_;
};

namespace detail {

[[noreturn, gnu::noinline]] inline void throw_last_error(tuowei2_code code) {
  throw Error{code, tuowei2_last_error()};
}

inline void must(tuowei2_code code) {
  if (code != TUOWEI2_OK) [[unlikely]]
    throw_last_error(code);
}

inline tuowei2_bytes to_c(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view from_c(tuowei2_bytes bytes) { return {bytes.data, bytes.size}; }

/// For the C fields in which 0 means the default.
inline std::int64_t to_c(std::optional<std::chrono::nanoseconds> time) {
  if (!time) return 0;
  return time->count() > 0 ? time->count() : TUOWEI2_NONE;
}

template <auto kFree>
struct Free {
  void operator()(auto* handle) const { kFree(handle); }
};

template <class Opaque, auto kFree>
using Handle = std::unique_ptr<Opaque, Free<kFree>>;

template <class Context>
void delete_context(void* context) {
  delete static_cast<Context*>(context);
}

}  // namespace detail
}  // namespace tuowei2
