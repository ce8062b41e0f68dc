#pragma once

#include "config/config.hpp"

namespace tuowei2::supervisor {

/// Serves until SIGTERM or SIGINT, then syncs and returns the exit status. Throws Error if it cannot go on.
int run(const config::Settings& configured);

}  // namespace tuowei2::supervisor
