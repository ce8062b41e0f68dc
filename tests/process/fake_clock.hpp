#pragma once

#include <glob.h>

#include <string>
#include <vector>

#include "tuowei2/error.hpp"

namespace tuowei2::scene {

/// The environment that gives one process a wall clock of its own. `time` is libfaketime's FAKETIME= or
/// FAKETIME_TIMESTAMP_FILE= variable.
inline std::vector<std::string> with_fake_clock(const std::string& time) {
  glob_t found{};
  const bool installed = glob("/usr/lib/*/faketime/libfaketimeMT.so.1", 0, nullptr, &found) == 0;
  const std::string library = installed ? found.gl_pathv[0] : "";
  globfree(&found);
  if (!installed) throw Error{TUOWEI2_NOT_FOUND, "libfaketime is missing: run scripts/setup"};
  return {"LD_PRELOAD=" + library, time, "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
          "ASAN_OPTIONS=verify_asan_link_order=0"};
}

}  // namespace tuowei2::scene
