#pragma once

namespace tuowei2::cli {

/// From now on SIGTERM and Ctrl-C only make stop_requested() true. Another, a second or more after the first,
/// ends the process at once.
void catch_stop_signals();
bool stop_requested();

}  // namespace tuowei2::cli
