#pragma once

#include "bridge/settings.hpp"
#include "tuowei2/tuowei2.hpp"

namespace tuowei2::bridge {

/// Sends what the bridge's JetStream consumer delivers, until stopping().
void run_import(const Settings& settings, Client& client);

/// Whether a bridge brought it here. Exporting it would send it round for ever.
bool was_imported(const ReceivedMessage& message);

}  // namespace tuowei2::bridge
