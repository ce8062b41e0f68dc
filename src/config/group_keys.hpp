// What can be set for a group, by the names that the file, the command line and the reports share.
#pragma once

#include "model/settings.hpp"

namespace tuowei2::config {

struct GroupKey {
  enum class Scope : std::uint8_t {
    kLimit,   // An instance has one too. It has no default for all groups.
    kPolicy,  // At the top of the file, it is the default for every group.
  };

  std::string_view name;
  Scope scope;
  std::string_view meaning;
  /// Throws an Error for a bad value.
  void (*parse)(std::string_view text, GroupSettings& into);
  /// As parse() reads it, or empty where it is not set.
  std::string (*format)(const GroupSettings& settings);
};

std::span<const GroupKey> group_keys();

}  // namespace tuowei2::config
