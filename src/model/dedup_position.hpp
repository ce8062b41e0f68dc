// A dedup id of the form `tuowei2-at:SOURCE:NUMBER:TIME` is a position in a log that is being copied in. The
// supervisor keeps only how far each source has come, so these need no window and fill none.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tuowei2 {

inline constexpr std::string_view kDedupPositionPrefix = "tuowei2-at:";

struct DedupPosition {
  std::string_view source;
  std::uint64_t number = 0;
  std::uint64_t time = 0;  // Tells a log that has started its numbers again from one that repeats itself.
};

/// Nothing for an ordinary dedup id.
inline std::optional<DedupPosition> as_position(std::string_view dedup_id) {
  if (!dedup_id.starts_with(kDedupPositionPrefix)) return std::nullopt;
  DedupPosition position{dedup_id.substr(kDedupPositionPrefix.size())};
  std::string_view& rest = position.source;
  for (std::uint64_t* field : {&position.time, &position.number}) {
    const std::size_t colon = rest.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const char* end = rest.data() + rest.size();
    const auto [stop, error] = std::from_chars(rest.data() + colon + 1, end, *field);
    if (error != std::errc{} || stop != end) return std::nullopt;
    rest = rest.substr(0, colon);
  }
  return position;
}

}  // namespace tuowei2
