#include "control/direct.hpp"

#include <fmt/core.h>

#include <bit>

#include "model/limits.hpp"
#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::control {

void check(const DirectEnd& end) {
  check_name("name", end.name);
  if (end.id == 0 || end.id >= kDirectIdLimit) throw Error{TUOWEI2_DAMAGED, "the direct id is malformed"};
  if (!end.publishes()) return;
  check_event(end.event);
  if (!std::has_single_bit(end.ring_bytes) || end.ring_bytes < layout::kMinDirectRingBytes ||
      end.ring_bytes > layout::kMaxDirectRingBytes) {
    throw Error{TUOWEI2_DAMAGED, "the direct ring's size is no power of two from 64 KB to 1 GB"};
  }
}

void check(const DirectAttach& request) {
  check(request.end);
  if (request.end.publishes() != request.patterns.empty()) {
    throw Error{TUOWEI2_INVALID, "a direct subscriber needs at least one pattern, such as md.>"};
  }
  if (request.patterns.size() > kMaxPatterns) {
    throw Error{TUOWEI2_LIMIT,
                fmt::format("a direct subscriber is limited to {} patterns: use wildcards", kMaxPatterns)};
  }
  for (const std::string& pattern : request.patterns) check_pattern(pattern);
}

std::string describe(const DirectEnd& end) {
  std::string text =
      fmt::format("direct {} {}", end.publishes() ? "publisher" : "subscriber", in_quotes(end.name));
  if (end.pid != 0) text += fmt::format(" (pid {})", end.pid);
  if (end.publishes()) text += " of " + in_quotes(end.event);
  return text;
}

}  // namespace tuowei2::control
