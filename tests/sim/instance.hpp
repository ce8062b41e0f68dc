#pragma once

#include <list>

#include "client/inbox.hpp"
#include "sim/client.hpp"

namespace tuowei2::sim {

/// A process with one subscription, whose handlers run through a real Inbox.
class Instance final : public Client {
 public:
  Instance(World& world, Registration registration);

  void leave();
  /// Whether it will go on taking messages.
  bool is_staying() const { return is_alive() && !is_leaving_; }
  bool is_idle() const { return !is_alive() || (handlers_.empty() && !is_leaving_); }
  const Registration& registration() const { return *registration_; }

 private:
  struct Handler {
    client::Job job;
    checker::Run run = 0;
    checker::Message message = 0;
    Instant ends_at{};
    Instant extends_at = kNever;
  };

  void on_attached(const client::ChannelMemory& memory, const control::Attached& answer) override;
  void on_hang_up() override;
  std::uint64_t before_resume() override { return inbox_->prepare_resume(); }
  void before_death() override;
  void on_stop() override;
  bool is_mid_step() const override { return is_about_to_start_; }
  Instant next_timer() const override;
  void work(bool was_woken) override;

  void renew_lease();
  void look();
  bool must_wait_for_gate(client::Next next) const;
  void start();
  void witness_start(Handler& handler);
  checker::Message check_message(const client::Job& job) const;
  void end(Handler& handler);
  void notice_eviction();
  void publish();

  std::optional<checker::Group> group_;  // None for the scratch group.
  std::optional<client::Inbox> inbox_;
  std::list<Handler> handlers_;
  Instant next_beat_ = kNever;
  Instant lease_end_{};  // As the library's link keeps it.
  bool is_about_to_start_ = false;
  bool is_leaving_ = false;
  bool was_stopped_ = false;
};

}  // namespace tuowei2::sim
