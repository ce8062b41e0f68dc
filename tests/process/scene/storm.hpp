// Steady traffic to several groups, while processes are killed and stopped at random.
#pragma once

#include "process/scene/scene.hpp"

namespace tuowei2::scene {

struct Storm {
  std::uint64_t seed = 1;
  std::uint32_t client_kills = 0;
  std::uint32_t supervisor_kills = 0;
  std::uint32_t stops = 0;   // Of any process. Some outlast the eviction period.
  std::uint32_t closes = 0;  // Clean ones.
};

/// Segments so small that rolls, checkpoints and compaction happen all the time.
support::Keys storm_keys();

/// Each victim is replaced at once. At the end all drains.
checker::Verdict weather(Scene& scene, const Storm& storm);

}  // namespace tuowei2::scene
