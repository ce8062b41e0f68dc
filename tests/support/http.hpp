// Just enough HTTP to ask a server on 127.0.0.1.
#pragma once

#include <string>

#include "os/descriptor.hpp"

namespace tuowei2::support {

/// Empty if nothing listens at that loopback address.
os::Descriptor connect_http(const std::string& address);
/// The whole response, or nothing if nothing listens.
std::string exchange_http(const std::string& address, std::string_view request);
std::string get_http(const std::string& address, const std::string& path);
std::string body_of(const std::string& response);

}  // namespace tuowei2::support
