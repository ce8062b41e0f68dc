#pragma once

#include <list>

#include "client/outbox.hpp"
#include "sim/client.hpp"

namespace tuowei2::sim {

/// One thread that sends in bursts through a real Outbox. It closes once all has been answered.
class Sender final : public Client {
 public:
  explicit Sender(World& world) : Client{world, std::nullopt}, bursts_left_{world.plan.bursts} {
    ++world.senders_open;
  }

 private:
  struct Send {
    checker::Message message = 0;
    client::Tracked tracked;
  };

  void on_attached(const client::ChannelMemory& memory, const control::Attached& answer) override;
  void before_death() override { --world_.senders_open; }
  Instant next_timer() const override { return std::min(next_burst_, give_up_at_); }
  void work(bool was_woken) override;

  void begin_send();
  void try_to_put();
  void tamper(std::uint64_t frame_position);
  void conclude(const Send& send);

  std::optional<client::Outbox> outbox_;
  std::uint32_t bursts_left_;
  std::uint32_t sends_left_ = 0;  // In this burst.
  Instant next_burst_ = kNever;
  Instant give_up_at_ = kNever;
  std::list<Send> unsent_;  // At most one.
  std::list<Send> unanswered_;
  bool is_flushing_ = false;
  bool has_flushed_ = true;
};

}  // namespace tuowei2::sim
