#pragma once

#include <cstdio>
#include <cstdlib>

namespace tuowei2 {

/// Aborts on a broken invariant of our own, in every build. Never for input.
inline void invariant(bool holds, const char* claim) {
  if (holds) [[likely]]
    return;
  std::fprintf(stderr, "tuowei2 has a bug: this does not hold: %s\n", claim);
  std::abort();
}

}  // namespace tuowei2
