#pragma once

#include <string>

#include "os/descriptor.hpp"

namespace tuowei2::supervisor::http {

/// A non-blocking TCP listener at `host:port`, which it shares with no one. Throws Error if the port is
/// taken.
os::Descriptor listen_on_port(const std::string& address);

}  // namespace tuowei2::supervisor::http
