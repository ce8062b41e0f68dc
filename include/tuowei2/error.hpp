#pragma once

#include <stdexcept>
#include <string>

#include "tuowei2/code.h"

namespace tuowei2 {

/// Every failure. what() names the cause and says what to do.
class Error : public std::runtime_error {
 public:
  Error(tuowei2_code code, const std::string& message) : std::runtime_error{message}, code_{code} {}
  tuowei2_code code() const noexcept { return code_; }

 private:
  tuowei2_code code_;
};

}  // namespace tuowei2
