#pragma once

#include "config/config.hpp"
#include "tuowei2/tuowei2.h"

namespace tuowei2::client {

std::string unique_instance_name();

/// What the options ask for, with the client's settings where they are silent. Throws if it is not valid.
Registration make_registration(const tuowei2_subscribe_options& options, const config::Settings& settings);

}  // namespace tuowei2::client
