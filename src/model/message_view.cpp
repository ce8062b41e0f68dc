#include "model/message_view.hpp"

#include <boost/algorithm/hex.hpp>

namespace tuowei2 {

std::string to_hex(std::string_view bytes) {
  std::string digits(2 * bytes.size(), '\0');
  boost::algorithm::hex_lower(bytes, digits.begin());
  return digits;
}

std::string MessageView::trace_id() const {
  return has(layout::kBinaryTrace) ? to_hex(raw_trace_id()) : std::string{raw_trace_id()};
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
