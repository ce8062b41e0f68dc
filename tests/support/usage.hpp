// What a running process uses, from /proc.
#pragma once

#include <sys/types.h>

#include "model/types.hpp"

namespace tuowei2::support {

/// Resident, anonymous and shared. Pages of files are left out, since the kernel can take those back.
std::uint64_t memory_bytes(pid_t pid);
/// Of all its threads.
Duration cpu_time(pid_t pid);
std::size_t descriptor_count(pid_t pid);
std::size_t memfd_mapping_count(pid_t pid);

}  // namespace tuowei2::support
