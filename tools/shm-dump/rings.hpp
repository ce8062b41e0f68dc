// Reads rings that their two sides go on using. It writes nothing, and bounds all that it reads.
#pragma once

#include <span>

#include "shm-dump/dump.hpp"
#include "shm-dump/sources.hpp"

namespace tuowei2::dump {

/// Numbers them from 1.
std::vector<Ring> read_rings(std::span<const Memory> memories, const Detail& detail);

// Each gets a ring that has its number, its owner and our layout version, and fills in the rest.

/// A channel's two rings.
void read_channel(const Memory& memory, const Detail& detail, Ring& up, Ring& down);
/// `all` has the desks of its subscribers, as far as they are in reach.
void read_direct_ring(const Memory& memory, std::span<const Memory> all, const Detail& detail, Ring& ring);

}  // namespace tuowei2::dump
