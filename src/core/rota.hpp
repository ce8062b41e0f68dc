#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

namespace tuowei2::core {

/// Gives out the places of a table in rotation. Messages mostly end in the order in which they began, so the
/// table is then walked from end to end, and the processor fetches ahead. A free list would shuffle it.
class Rota {
 public:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  explicit Rota(std::uint32_t most) : most_{most} {}

  /// A place below size(), which may grow. kNone while the most are taken.
  [[gnu::always_inline]] std::uint32_t take() {
    const std::uint32_t place = places_[next_] == Place::kFree ? next_ : search();
    if (place == kNone) [[unlikely]]
      return kNone;
    places_[place] = Place::kTaken;
    next_ = place + 1;
    return place;
  }

  void take(std::uint32_t place) {
    if (place >= size()) resize(place + 1);
    places_[place] = Place::kTaken;
  }

  void give_back(std::uint32_t place) { places_[place] = Place::kFree; }
  std::uint32_t size() const { return places_.size() - 1; }

 private:
  enum class Place : std::uint8_t { kFree, kTaken };

  [[gnu::noinline]] std::uint32_t search() {
    const std::uint32_t place = first_free(next_);
    skipped_ += std::min(place, size()) - next_;
    if (place != kNone) return place;
    // A lap is worth its search only while a fair part of it is free.
    const std::uint32_t first = first_free(0);
    const bool is_crowded =
        std::exchange(skipped_, std::min(first, size())) > std::uint64_t{size()} / 4 * 3 || first == kNone;
    if (!is_crowded || size() == most_) return first;
    const std::uint32_t fresh = size();
    resize(std::min<std::uint64_t>(most_, std::uint64_t{fresh} + fresh / 4 + 16));
    skipped_ = 0;
    return fresh;
  }

  std::uint32_t first_free(std::uint32_t from) const {
    const void* found = std::memchr(&places_[from], static_cast<int>(Place::kFree), size() - from);
    return found != nullptr ? static_cast<const Place*>(found) - places_.data() : kNone;
  }

  void resize(std::uint32_t places) {
    places_.pop_back();
    places_.resize(places, Place::kFree);
    places_.push_back(Place::kTaken);
  }

  std::vector<Place> places_{Place::kTaken};  // The last one marks the end.
  std::uint32_t next_ = 0;
  std::uint64_t skipped_ = 0;  // In this lap.
  std::uint32_t most_;
};

}  // namespace tuowei2::core
