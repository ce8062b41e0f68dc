// Clients must not use up the descriptors that the journal needs, or it would fail. The kernel always gives
// the lowest free number, so it is enough that none of theirs has one of the highest.
#pragma once

#include <cstdint>

namespace tuowei2::supervisor {

/// Each channel takes five descriptors, and the usual soft limit is 1024.
void raise_descriptor_limit();

/// Connections may go a little higher than what is attached through them, so that an operator still gets in.
enum class DescriptorUse : std::uint8_t { kConnection, kAttachment };

/// Throws Error if `descriptor` may not be kept for a client.
void check_may_keep(int descriptor, DescriptorUse use = DescriptorUse::kAttachment);

}  // namespace tuowei2::supervisor
