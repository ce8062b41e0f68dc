#include "model/message_view.hpp"

#include <bit>

namespace tuowei2 {
namespace {

using Bytes16 = std::uint8_t __attribute__((vector_size(16)));

Bytes16 hex_digits(Bytes16 values) {
  return values + '0' + (std::bit_cast<Bytes16>(values > 9) & ('a' - '0' - 10));
}

/// A binding does this for every delivery, and Boost's digit at a time showed there.
void assign_hex(std::string& digits, std::string_view bytes) {
  if (digits.size() != 2 * bytes.size()) digits.resize(2 * bytes.size());
  const auto convert = [&](std::size_t from, auto size) {
    Bytes16 some{};
    std::memcpy(&some, &bytes[from], size);
    const Bytes16 high = hex_digits(some >> 4);
    const Bytes16 low = hex_digits(some & 15);
    const std::array<Bytes16, 2> pairs{
        __builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        __builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
    std::memcpy(&digits[2 * from], pairs.data(), 2 * size);
  };
  std::size_t done = 0;
  for (; done + sizeof(Bytes16) <= bytes.size(); done += sizeof(Bytes16))
    convert(done, std::integral_constant<std::size_t, sizeof(Bytes16)>{});
  if (done != bytes.size()) convert(done, bytes.size() - done);
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string digits;
  assign_hex(digits, bytes);
  return digits;
}

std::string MessageView::trace_id() const {
  std::string text;
  copy_trace_id(text);
  return text;
}

void MessageView::copy_trace_id(std::string& text) const {
  if (has(layout::kBinaryTrace)) return assign_hex(text, raw_trace_id());
  text = raw_trace_id();
}

std::vector<HeaderPair> MessageView::headers() const {
  std::vector<HeaderPair> pairs;
  std::array<std::uint16_t, 2> sizes{};
  for (std::string_view rest = raw_headers(); rest.size() >= sizeof sizes;) {
    std::memcpy(sizes.data(), rest.data(), sizeof sizes);
    rest.remove_prefix(sizeof sizes);
    const std::size_t both = std::size_t{sizes[0]} + sizes[1];
    if (both > rest.size()) break;
    pairs.emplace_back(rest.substr(0, sizes[0]), rest.substr(sizes[0], sizes[1]));
    rest.remove_prefix(both);
  }
  return pairs;
}

}  // namespace tuowei2
