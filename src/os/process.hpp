// Processes, and the users and groups that run them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.hpp"

namespace tuowei2::os {

struct Credentials {
  pid_t pid = 0;  // Only to show: it is 0 across PID namespaces, and may be reused.
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> other_groups;
};

/// The effective one, which is what a peer sees.
uid_t own_user();
/// Becomes readable when this process has died.
Descriptor open_own_pidfd();

// Each takes a name or a number. Nothing for an unknown name.
std::optional<uid_t> find_user(const std::string& name);
std::optional<gid_t> find_group(const std::string& name);

/// Printable: `app (uid 1000)`, or `uid 1000` if it has no name.
std::string describe_user(uid_t user);

}  // namespace tuowei2::os
