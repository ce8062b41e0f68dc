#include "model/message_view.hpp"

namespace tuowei2 {
namespace {

constexpr auto kHexPairs = [] {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<std::array<char, 2>, 256> pairs{};
  for (std::size_t byte = 0; byte < pairs.size(); ++byte)
    pairs[byte] = {kDigits[byte / 16], kDigits[byte % 16]};
  return pairs;
}();

/// A binding does this for every delivery, and Boost's digit at a time showed there.
void assign_hex(std::string& digits, std::string_view bytes) {
  if (digits.size() != 2 * bytes.size()) digits.resize(2 * bytes.size());
  char* to = digits.data();
  for (const char byte : bytes) {
    std::memcpy(to, kHexPairs[static_cast<unsigned char>(byte)].data(), 2);
    to += 2;
  }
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
