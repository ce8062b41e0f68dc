#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <utility>

#include "model/types.hpp"

namespace tuowei2::control {

/// Appends compact JSON to a string, with no tree in between. Its text is also safe on a terminal, and bytes
/// that are not UTF-8 are spelled out as printable() does.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_{out} {}

  void value(std::string_view text);
  void value(std::same_as<bool> auto truth) { literal(truth ? "true" : "false"); }
  void value(std::unsigned_integral auto count)
    requires(!std::same_as<decltype(count), bool>)
  {
    whole_number(count);
  }
  /// null unless it is finite.
  void value(std::floating_point auto number) { real_number(number); }
  /// In milliseconds.
  void value(Duration duration) { real_number(std::chrono::duration<double, std::milli>{duration}.count()); }
  /// As format_time() writes it.
  void value(WallTime time);
  void value(const std::vector<std::string>& texts);
  void null() { literal("null"); }

  /// Starts a member of the current object. Its value comes next.
  JsonWriter& name(std::string_view text);
  /// The same for a literal, which needs no escape.
  template <std::size_t kSize>
  JsonWriter& name(const char (&text)[kSize]) {
    std::array<char, kSize + 3> member{',', '"'};
    std::copy_n(text, kSize - 1, member.begin() + 2);
    std::copy_n("\":", 2, member.end() - 2);
    out_ +=
        std::string_view{member.data(), member.size()}.substr(std::exchange(follows_a_value_, false) ? 0 : 1);
    return *this;
  }
  void field(const auto& text, const auto& content) { name(text).value(content); }

  /// `fill` writes the members.
  void object(const auto& fill) {
    open('{');
    fill();
    close('}');
  }

  /// `write` gives each item one value.
  void array(const auto& items, const auto& write) {
    open('[');
    for (const auto& item : items) write(item);
    close(']');
  }

 private:
  void literal(std::string_view text);
  void whole_number(std::uint64_t count);
  void real_number(double number);
  void open(char bracket);
  void close(char bracket);

  std::string& out_;
  bool follows_a_value_ = false;
};

/// In UTC, as in 2030-01-31T23:59:59.123456Z.
std::string format_time(WallTime time);

}  // namespace tuowei2::control
