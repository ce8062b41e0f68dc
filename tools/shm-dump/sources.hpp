// Ways to get at the rings. Each maps them read-only, and throws Error if it cannot.
#pragma once

#include "config/config.hpp"
#include "os/mapping.hpp"

namespace tuowei2::dump {

/// One memfd.
struct Memory {
  std::uint32_t pid = 0;  // 0 if the process is in another PID namespace.
  std::string owner;
  os::Mapping mapping;  // Empty if it cannot be mapped safely.

  /// Null unless it is large enough for that.
  template <class Header>
  const Header* as() const {
    return mapping.size() >= sizeof(Header) ? reinterpret_cast<const Header*>(mapping.data()) : nullptr;
  }
};

/// Of every client, in the order that they attached.
std::vector<Memory> open_through_supervisor(const config::Settings& settings);
/// Those that one process holds. It may be stopped or hung.
std::vector<Memory> open_through_process(std::uint32_t pid);

}  // namespace tuowei2::dump
