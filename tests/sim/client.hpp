// A simulated client process with one channel: how it attaches, sleeps and wakes the supervisor.
#pragma once

#include "client/channel_end.hpp"
#include "control/attach.hpp"
#include "sim/world.hpp"

namespace tuowei2::sim {

/// What the operating system holds between a client and the supervisor.
struct Wire {
  bool is_listening = false;
  std::optional<control::Attach> request;   // Not yet read by the supervisor.
  std::optional<control::Attached> answer;  // Not yet read by the client, like the next two.
  std::optional<control::Refusal> refusal;
  bool supervisor_hung_up = false;
  bool client_hung_up = false;

  ChannelId channel = 0;  // From the first answer on.
  std::byte* memory = nullptr;
  bool is_signalled = false;
  bool bell_has_rung = false;
};

class Client : public Actor {
 public:
  Client(World& world, std::optional<Registration> registration);

  Instant due() const final;
  void step() final;

  void kill();
  void stop_for(Duration time);
  bool is_alive() const { return !wire.client_hung_up; }
  bool is_stopped() const { return stopped_until_.has_value(); }
  checker::Process process() const { return process_; }

  Wire wire;

 protected:
  virtual void on_attached(const client::ChannelMemory& memory, const control::Attached& answer) = 0;
  virtual void on_hang_up() {}
  virtual std::uint64_t before_resume() { return 0; }
  virtual void before_death() {}
  virtual void on_stop() {}
  /// It holds the lock that the thread which follows the connection needs.
  virtual bool is_mid_step() const { return false; }
  /// When its next timer ends. It is called only once it has a channel, like work().
  virtual Instant next_timer() const = 0;
  /// `was_woken` is false if only a timer has ended.
  virtual void work(bool was_woken) = 0;

  /// After a look that found nothing: announces the wait and looks once more, or then sleeps.
  void wait_for(std::uint32_t reasons);
  void sleep_until_timer() { is_asleep_ = true; }
  void wake_self() { is_asleep_ = false; }
  void signal_supervisor();
  void hang_up();

  World& world_;
  std::optional<Registration> registration_;

 private:
  enum class State : std::uint8_t { kDetached, kAsking, kAttached };

  Instant connection_due() const;
  void follow_connection();
  void ring_own_bell();

  checker::Process process_;
  State state_ = State::kDetached;
  Instant ask_at_{};
  bool has_channel_ = false;
  bool is_asleep_ = false;
  std::uint32_t armed_ = 0;
  std::optional<Instant> stopped_until_;
};

}  // namespace tuowei2::sim
