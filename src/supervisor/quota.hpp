#pragma once

#include <map>

#include "config/config.hpp"

namespace tuowei2::supervisor {

/// Counts clients and their rings, on both lanes, against max-clients and max-shm.
class Quota {
 public:
  explicit Quota(const config::Settings& settings) : settings_{settings} {}

  /// Throws Error{TUOWEI2_LIMIT}, naming the limit.
  void check_room_for(std::uint64_t client, std::size_t ring_bytes) const;
  void add(std::uint64_t client, std::size_t ring_bytes);
  void remove(std::uint64_t client, std::size_t ring_bytes);

  std::size_t clients() const { return rings_by_client_.size(); }
  std::uint64_t shm_bytes() const { return shm_bytes_; }

 private:
  const config::Settings& settings_;
  std::map<std::uint64_t, std::uint32_t> rings_by_client_;
  std::uint64_t shm_bytes_ = 0;
};

}  // namespace tuowei2::supervisor
