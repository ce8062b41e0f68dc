#pragma once

#include "model/short_text.hpp"
#include "tuowei2/tuowei2.h"

namespace tuowei2::client {

inline std::string_view view_of(tuowei2_bytes bytes) { return {bytes.data, bytes.size}; }
inline tuowei2_bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace tuowei2::client
