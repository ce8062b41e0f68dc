// Options that several commands take.
#pragma once

#include "cli/commands.hpp"

namespace tuowei2::cli {

inline constexpr std::uint64_t kMaxMessageId = std::uint64_t{1} << 53;

Option group_argument();
Option force_option();
/// `--from`; `purpose` starts its help.
Option from_option(std::string_view purpose, Times times = Times::kAtMostOnce);
/// `--rate`, `--max-retry` and the other keys of a group.
std::vector<Option> group_key_options();

StartPoint read_from(const Arguments& given);
GroupSettings read_group_keys(const Arguments& given);
std::vector<std::string> read_patterns(const Arguments& given, std::string_view option);

}  // namespace tuowei2::cli
