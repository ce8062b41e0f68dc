#pragma once

#include "cli/commands.hpp"
#include "tuowei2/tuowei2.hpp"

namespace tuowei2::cli {

inline Client make_client(const Arguments& given) {
  const config::Sources sources = given.config_sources();
  Config config = sources.file.empty() ? Config{} : Config::load(sources.file);
  for (const auto& [key, value] : sources.flags) config.set(key, value);
  return Client{config};
}

}  // namespace tuowei2::cli
