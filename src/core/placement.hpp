#pragma once

#include "core/instance.hpp"

namespace tuowei2::core {

/// Chooses among a group's live instances. A key goes by weighted rendezvous hashing on instance names, so it
/// has the same owner after a restart, and a change of membership moves only the keys that must move.
class Placement {
 public:
  void reset(std::vector<Instance*> live, std::span<const std::string> group_patterns);

  std::span<Instance* const> live() const { return live_; }
  /// Every live instance takes every event of the group, so a key's owner does not depend on the event.
  bool is_uniform() const { return uniform_; }

  /// Whatever the event. There must be a live instance.
  [[gnu::always_inline]] Instance& owner(KeyHash key) {
    if (live_.size() == 1) return *live_.front();
    Instance*& known = owners_[bucket_of(key)];
    if (known == nullptr) known = best(key, {});
    return *known;
  }

  /// Null if no live instance takes `event`.
  [[gnu::always_inline]] Instance* owner(KeyHash key, std::string_view event) {
    Instance& usual = owner(key);
    return takes(usual, event) ? &usual : best(key, event);
  }

  /// Smooth weighted round robin over the instances that take `event` and are `eligible`. Null if none is.
  template <class Eligible>
  Instance* next_in_turn(std::string_view event, const Eligible& eligible) {
    Instance* chosen = nullptr;
    std::int64_t total_weight = 0;
    for (Instance* instance : live_) {
      if (!eligible(*instance) || !takes(*instance, event)) continue;
      instance->turn_credit += instance->registration.weight;
      total_weight += instance->registration.weight;
      if (chosen == nullptr || instance->turn_credit > chosen->turn_credit) chosen = instance;
    }
    if (chosen != nullptr) chosen->turn_credit -= total_weight;
    return chosen;
  }

  bool takes(const Instance& instance, std::string_view event) const {
    return uniform_ || declares(instance, event);
  }

 private:
  static constexpr std::size_t kBuckets = 16384;

  static std::size_t bucket_of(KeyHash key) { return (key >> 1) % kBuckets; }
  static bool declares(const Instance& instance, std::string_view event);
  /// An empty `event` suits every instance.
  Instance* best(KeyHash key, std::string_view event) const;

  std::vector<Instance*> live_;
  bool uniform_ = false;
  std::vector<Instance*> owners_;  // By bucket, found when first needed.
};

}  // namespace tuowei2::core
