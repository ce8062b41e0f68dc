// The managed lane's senders and consumers for one shape.
#pragma once

#include "stage.hpp"

namespace tuowei2::bench {

class Traffic {
 public:
  /// Creates the groups. `name` starts theirs and the events'.
  Traffic(Stage& stage, const Shape& shape, std::string name = "bench");

  /// Each waits for Stage::begin(), and stops at the shape's count or time, or at Stage::end().
  void start_senders();
  /// One for each group. Unless `arrivals` is empty, it gets each number's time of arrival.
  void start_consumers(std::span<Instant> arrivals = {});

  bool stored() const;
  void wait_until_stored();
  /// ... and received, and the acks are on disk.
  void wait_until_settled();
  /// Counts a missing or repeated message as an error.
  Report verified_totals() const;

  std::uint64_t sent() const { return sum(senders_, &Tally::sent); }
  std::uint64_t received() const { return sum(consumers_, &Tally::received); }
  std::string group_name(std::uint32_t group) const;
  std::string event_name(std::uint32_t event) const;
  SubscribeOptions subscription(std::uint32_t group) const;

 private:
  static std::uint64_t sum(const std::vector<const Tally*>& tallies,
                           std::atomic<std::uint64_t> Tally::* count);
  std::uint64_t copies() const { return shape_.events == 1 ? shape_.groups : 1; }

  void send(Client& client, Tally& tally, std::uint32_t sender) const;
  void poll(Client& client, Tally& tally, std::uint32_t group, std::span<Instant> arrivals) const;
  void handle_on_threads(Client& client, Tally& tally, std::uint32_t group,
                         std::span<Instant> arrivals) const;

  Stage& stage_;
  Shape shape_;
  std::string name_;
  std::vector<const Tally*> senders_;
  std::vector<const Tally*> consumers_;
};

/// How long after the beginning a paced sender's message is due.
inline Duration due_after(const Shape& shape, std::uint64_t number) {
  constexpr double kLeadSeconds = 0.02;  // For every process to wake.
  return from_seconds(kLeadSeconds + static_cast<double>(number - 1) * shape.senders / shape.send_rate);
}

}  // namespace tuowei2::bench
