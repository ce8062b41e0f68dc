#include "supervisor/quota.hpp"

#include <fmt/core.h>

#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {

void Quota::add(std::uint64_t client, std::size_t ring_bytes) {
  ++rings_by_client_[client];
  shm_bytes_ += ring_bytes;
}

void Quota::remove(std::uint64_t client, std::size_t ring_bytes) {
  shm_bytes_ -= ring_bytes;
  if (--rings_by_client_[client] == 0) rings_by_client_.erase(client);
}

void Quota::check_room_for(std::uint64_t client, std::size_t ring_bytes) const {
  if (!rings_by_client_.contains(client) && rings_by_client_.size() >= settings_.max_clients) {
    throw Error{TUOWEI2_LIMIT,
                fmt::format("the supervisor has max-clients ({}) clients: close one, or raise the limit",
                            settings_.max_clients)};
  }
  if (shm_bytes_ + ring_bytes > settings_.max_shm_bytes) {
    throw Error{TUOWEI2_LIMIT,
                fmt::format("rings use {} bytes, and {} more would pass max-shm ({}): close a client, or "
                            "raise the limit",
                            shm_bytes_, ring_bytes, settings_.max_shm_bytes)};
  }
}

}  // namespace tuowei2::supervisor
