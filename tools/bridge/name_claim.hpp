#pragma once

#include "bridge/link.hpp"

namespace tuowei2::bridge {

/// Holds the bridge's name for this host while `link` lasts, because two hosts with one name would share a
/// consumer and take each other's exports for their own. Throws Outage while another host holds it.
void claim_name(Link& link);

}  // namespace tuowei2::bridge
