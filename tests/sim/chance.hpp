#pragma once

#include <initializer_list>
#include <random>

#include "model/types.hpp"

namespace tuowei2::sim {

/// Seeded choices. It avoids the standard distributions, whose results differ between libraries.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : engine_{seed} {}

  std::uint64_t word() { return engine_(); }
  std::uint64_t below(std::uint64_t end) { return word() % end; }
  std::uint32_t from_to(std::uint32_t least, std::uint32_t most) { return least + below(most - least + 1); }
  Duration up_to(Duration most) { return Duration{below(most.count() + 1)}; }
  bool happens(double probability) { return static_cast<double>(word() >> 11) * 0x1p-53 < probability; }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tuowei2::sim
