#pragma once

#include <set>

#include "model/settings.hpp"

namespace tuowei2::supervisor {

/// What to post on every sender's BlockedBoard. If it has no room for all, it gets those that block every
/// event, and of the rest as many patterns `in_demand` as fit. It never blocks an event that `blockages` do
/// not.
ByteBuffer encode_for_board(const std::vector<Blockage>& blockages, std::set<std::string> in_demand);

}  // namespace tuowei2::supervisor
