#include "control/json_writer.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "model/names.hpp"

namespace tuowei2::control {
namespace {

constexpr auto kIsVisibleAscii = [](char byte) { return byte >= ' ' && byte <= '~'; };
constexpr auto kNeedsCare = [](char byte) { return !kIsVisibleAscii(byte) || byte == '"' || byte == '\\'; };
constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (std::size_t byte = 0; byte < plain.size(); ++byte) plain[byte] = !kNeedsCare(static_cast<char>(byte));
  return plain;
}();

std::string_view take_before(std::string_view& text, const auto& ends) {
  const std::string_view taken = text.substr(0, std::ranges::find_if(text, ends) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

/// Takes the start of `text` that needs no escape. A block has no early exit, so it compiles to vector code.
std::string_view take_plain(std::string_view& text) {
  constexpr std::size_t kBlockBytes = 16;
  const std::string_view whole = text;
  for (; text.size() >= kBlockBytes; text.remove_prefix(kBlockBytes)) {
    std::uint8_t found = 0;
    for (std::size_t i = 0; i < kBlockBytes; ++i) found |= static_cast<std::uint8_t>(kNeedsCare(text[i]));
    if (found != 0) break;
  }
  while (!text.empty() && kIsPlain[static_cast<unsigned char>(text.front())]) text.remove_prefix(1);
  return whole.substr(0, whole.size() - text.size());
}

void append_escaped(std::string& out, std::string_view text) {
  for (out += take_plain(text); !text.empty(); out += take_plain(text)) {
    if (kIsVisibleAscii(text.front())) {
      out += '\\';
      out += text.front();
      text.remove_prefix(1);
    } else if (const std::string_view unusual = take_before(text, kIsVisibleAscii); is_utf8(unusual)) {
      out += printable(unusual);  // For UTF-8, its escapes are JSON's.
    } else {
      append_escaped(out, printable(unusual));
    }
  }
}

}  // namespace

void JsonWriter::value(std::string_view text) {
  if (std::exchange(follows_a_value_, true)) out_ += ',';
  out_ += '"';
  out_ += take_plain(text);
  if (!text.empty()) append_escaped(out_, text);
  out_ += '"';
}

void JsonWriter::value(WallTime time) {
  // The messages of one batch share their time.
  thread_local std::pair<WallTime, std::string> last;
  if (last.second.empty() || last.first != time) last = {time, format_time(time)};
  value(last.second);
}

void JsonWriter::value(const std::vector<std::string>& texts) {
  array(texts, [&](const std::string& text) { value(text); });
}

JsonWriter& JsonWriter::name(std::string_view text) {
  value(text);
  out_ += ':';
  follows_a_value_ = false;
  return *this;
}

void JsonWriter::literal(std::string_view text) {
  if (follows_a_value_) out_ += ',';
  out_ += text;
  follows_a_value_ = true;
}

void JsonWriter::whole_number(std::uint64_t count) {
  const fmt::format_int digits{count};
  literal({digits.data(), digits.size()});
}

void JsonWriter::real_number(double number) {
  literal(std::isfinite(number) ? fmt::to_string(number) : "null");
}

void JsonWriter::open(char bracket) {
  literal({&bracket, 1});
  follows_a_value_ = false;
}

void JsonWriter::close(char bracket) {
  out_ += bracket;
  follows_a_value_ = true;
}

std::string format_time(WallTime time) {
  using namespace std::chrono;
  const sys_days day = floor<days>(time);
  const year_month_day date{day};
  const hh_mm_ss clock{floor<microseconds>(time) - day};
  return fmt::format(FMT_COMPILE("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z"), int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

}  // namespace tuowei2::control
