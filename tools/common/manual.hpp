// What is installed beside a program, written from the same table as its --help.
#pragma once

#include "common/command.hpp"

namespace tuowei2::tools {

/// In roff, for section 1.
std::string man_page(const Command& program);

std::string bash_completion(const Command& program);

}  // namespace tuowei2::tools
