#pragma once

#include "bridge/settings.hpp"
#include "tuowei2/tuowei2.hpp"

namespace tuowei2::bridge {

/// Publishes the bridge's group to JetStream, until stopping().
void run_export(const Settings& settings, Client& client);

}  // namespace tuowei2::bridge
