#include "shm-dump/rings.hpp"

#include <fmt/core.h>

#include "shm_layout/channel.hpp"
#include "shm_layout/direct.hpp"

namespace tuowei2::dump {
namespace {

/// How every kind of our memory starts, in every version.
struct Preamble {
  std::uint64_t magic;
  std::uint32_t layout_version;
};

}  // namespace

std::vector<Ring> read_rings(std::span<const Memory> memories, const Detail& detail) {
  std::vector<Ring> rings;
  for (const Memory& memory : memories) {
    const Preamble start = memory.as<Preamble>() != nullptr ? *memory.as<Preamble>() : Preamble{};
    const bool is_ours = start.layout_version == layout::kLayoutVersion;
    if (start.magic == layout::kDirectDeskMagic && is_ours) continue;
    Ring ring{.number = static_cast<std::uint32_t>(rings.size() + 1),
              .lane = start.magic == layout::kChannelMagic ? "managed" : "direct",
              .pid = memory.pid,
              .owner = memory.owner,
              .layout_version = start.layout_version};
    if (start.magic != layout::kChannelMagic && start.magic != layout::kDirectRingMagic &&
        start.magic != layout::kDirectDeskMagic) {
      ring.lane.clear();
      ring.damage = "its header is none of ours, or its memory is not sealed";
    } else if (!is_ours) {
      ring.damage = fmt::format("it has layout version {}, and this shm-dump reads version {}",
                                start.layout_version, layout::kLayoutVersion);
    } else if (start.magic == layout::kDirectRingMagic) {
      read_direct_ring(memory, memories, detail, ring);
    } else {
      Ring up = ring;
      ++ring.number;
      read_channel(memory, detail, up, ring);
      rings.push_back(std::move(up));
    }
    rings.push_back(std::move(ring));
  }
  return rings;
}

}  // namespace tuowei2::dump
