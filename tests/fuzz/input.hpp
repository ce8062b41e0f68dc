// Reads a fuzzer's bytes as a script. Past their end, everything is zero or empty.
#pragma once

#include <cstdint>

#include "model/types.hpp"
#include "tuowei2/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace tuowei2::fuzz {

class Input {
 public:
  Input(const std::uint8_t* data, std::size_t size) : rest_{reinterpret_cast<const char*>(data), size} {}

  bool empty() const { return rest_.empty(); }

  std::string_view take(std::size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <class Plain>
  Plain plain() {
    Plain value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::size_t below(std::size_t end) { return plain<std::uint8_t>() % end; }
  std::string_view text() { return take(below(64)); }
  /// Mostly `usual` or near it, where parsers go deepest.
  std::uint64_t near(std::uint64_t usual) {
    const std::size_t choice = below(16);
    if (choice == 15) return plain<std::uint64_t>();
    return choice >= 13 ? usual + static_cast<std::uint64_t>(plain<std::int8_t>()) : usual;
  }

  /// Mostly leaves `bytes` alone, or changes a few.
  void disturb(std::span<std::byte> bytes) {
    while (!bytes.empty() && below(4) == 3) bytes[plain<std::uint16_t>() % bytes.size()] = plain<std::byte>();
  }

 private:
  std::string_view rest_;
};

/// Runs `action`. Bad input may make it throw an Error, and nothing else.
template <class Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tuowei2::fuzz
