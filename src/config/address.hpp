// Addresses in one spelling, so that two programs given the same one in different words meet.
#pragma once

#include <string>
#include <string_view>

namespace tuowei2::config {

/// A loopback `host:port`, or an absolute socket path.
std::string parse_registry_address(std::string_view text);
/// `host:port`, or empty for `off`. An IPv6 host is in brackets.
std::string parse_http_address(std::string_view text);

}  // namespace tuowei2::config
