// Groups, as people read about them.
#pragma once

#include "model/snapshot.hpp"

namespace tuowei2::cli {

/// One row each.
void print_groups(std::span<const GroupSnapshot> groups);
void print_group(const GroupSnapshot& group);

}  // namespace tuowei2::cli
