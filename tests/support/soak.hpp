#pragma once

#include <cstdlib>

namespace tuowei2::support {

/// scripts/soak sets SOAK, and the tests that take too long for every build then run at their full size.
inline bool is_soak() { return std::getenv("SOAK") != nullptr; }

}  // namespace tuowei2::support
