#include "support/usage.hpp"

#include <fmt/core.h>

#include <ctime>

#include "os/descriptor.hpp"
#include "support/files.hpp"

namespace tuowei2::support {

std::uint64_t memory_bytes(pid_t pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid));
  std::uint64_t kibibytes = 0;
  for (const std::string_view field : {"RssAnon:", "RssShmem:"}) {
    kibibytes += std::stoull(status.substr(status.find(field) + field.size()));
  }
  return kibibytes * 1024;
}

Duration cpu_time(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  errno = clock_getcpuclockid(pid, &clock);
  if (errno != 0 || clock_gettime(clock, &used) != 0) os::throw_errno("read a process's CPU time");
  return std::chrono::seconds{used.tv_sec} + Duration{used.tv_nsec};
}

std::size_t descriptor_count(pid_t pid) { return list_folder(fmt::format("/proc/{}/fd", pid)).size(); }

std::size_t memfd_mapping_count(pid_t pid) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", pid));
  std::size_t count = 0;
  for (auto at = maps.find("/memfd:"); at != std::string::npos; at = maps.find("/memfd:", at + 1)) ++count;
  return count;
}

}  // namespace tuowei2::support
