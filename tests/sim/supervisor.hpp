// The process around the real Kernel. It takes a turn only when tuowei2d would, so work that no signal or
// deadline announces is never done.
#pragma once

#include "sim/channel_pool.hpp"
#include "sim/client.hpp"
#include "sim_disk.hpp"
#include "supervisor/kernel.hpp"

namespace tuowei2::sim {

class Supervisor final : public Actor, private core::Observer {
 public:
  enum class Command : std::uint8_t { kNone, kUnderWay, kDone, kInDoubt };

  Supervisor(World& world, ChannelPool& pool, const std::vector<std::unique_ptr<Client>>& clients);

  Instant due() const override;
  void step() override;
  void probe_sleep();

  /// The earliest time at which ask() may be called.
  Instant listens_from() const { return kernel_ ? stalled_until_ : kNever; }
  /// Nothing if it crashed. After a Done, command() tells when the operator would have heard it.
  std::optional<control::Reply> ask(const control::Request& request);
  Command command() const { return command_; }

  /// One that concerns the supervisor or its disk. It may strike later.
  void suffer(Fault fault);
  void heal();
  /// Whether it has yet to finish with the channel of a client that has gone.
  bool has_orphans() const;
  bool is_up() const { return kernel_.has_value(); }

 private:
  struct Crash {
    std::string_view exercise;
  };

  /// The system's side of one channel.
  struct Socket final : supervisor::Peer {
    Socket(Supervisor& owner, Wire& wire) : owner{owner}, wire{wire} {}
    void wake(std::uint32_t waiting) override;
    void discard(std::span<std::byte> idle_pages) override;
    void closed(std::uint32_t code, const std::string& reason) override;

    Supervisor& owner;
    Wire& wire;
    ChannelId channel = 0;
    std::byte* memory = nullptr;
    bool is_open = true;
    bool has_hung_up = false;
  };

  // supervisor.cpp
  Now clock() const;
  bool has_news() const;
  void start();
  void read_news();
  void attach(Wire& wire);
  void take_turn();
  bool is_alive(ChannelId channel);

  // supervisor_faults.cpp
  void guard(const std::function<void()>& action);
  void crash(std::string_view exercise);
  void crash_before_release();
  void interrupt();
  void mend_disk();

  void note(const core::Note& note) override;
  void inform(const std::string& line) override;
  void warn(const std::string& line) override;

  World& world_;
  ChannelPool& pool_;
  const std::vector<std::unique_ptr<Client>>& clients_;
  config::Settings settings_;
  journal::SimDisk disk_;
  std::vector<std::unique_ptr<Socket>> sockets_;
  std::optional<supervisor::Kernel> kernel_;
  ChannelId last_channel_ = 0;

  Instant starts_at_{};
  Instant stalled_until_{};
  Duration time_stalled_{};  // Its clock leaves that out.
  std::optional<Instant> asleep_until_;
  Instant disk_due_ = kNever;
  std::uint32_t turns_awake_ = 0;  // Since it last slept or a client moved.
  std::uint64_t steps_seen_ = 0;

  std::optional<supervisor::Answer> answer_;
  Command command_ = Command::kNone;

  std::optional<Fault> lurking_;  // A crash that waits for its moment.
  std::uint32_t points_to_crash_ = 0;
  bool clients_are_frozen_ = false;
  Instant mend_disk_at_ = kNever;
  bool disk_is_bad_ = false;
};

}  // namespace tuowei2::sim
