#include "core/placement.hpp"

#include "core/hashing.hpp"
#include "model/names.hpp"

namespace tuowei2::core {

void Placement::reset(std::vector<Instance*> live, std::span<const std::string> group_patterns) {
  live_ = std::move(live);
  owners_.assign(live_.size() > 1 ? kBuckets : 0, nullptr);
  uniform_ = !live_.empty();
  for (Instance* instance : live_) {
    instance->name_hash = hash_text(instance->name(), 0);
    instance->turn_credit = 0;
    // Both lists are sorted.
    uniform_ = uniform_ && std::ranges::includes(instance->registration.patterns, group_patterns);
  }
}

bool Placement::declares(const Instance& instance, std::string_view event) {
  return matches_any(instance.registration.patterns, event);
}

Instance* Placement::best(KeyHash key, std::string_view event) const {
  const std::uint64_t bucket = bucket_of(key);
  Instance* winner = nullptr;
  double winning_score = 0;
  for (Instance* instance : live_) {
    if (!event.empty() && !takes(*instance, event)) continue;
    const std::uint64_t draw = XXH3_64bits_withSeed(&bucket, sizeof bucket, instance->name_hash);
    const double between_0_and_1 = (static_cast<double>(draw >> 12) + 0.5) * 0x1p-52;
    const double score = instance->registration.weight / -std::log(between_0_and_1);
    if (score > winning_score) {
      winner = instance;
      winning_score = score;
    }
  }
  return winner;
}

}  // namespace tuowei2::core
