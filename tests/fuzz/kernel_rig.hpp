// The real Kernel on a well-behaved disk, with clients that the fuzzer plays.
#pragma once

#include <list>

#include "fuzz/wild_channel.hpp"
#include "shm_layout/instance_frames.hpp"
#include "sim_disk.hpp"
#include "supervisor/kernel.hpp"

namespace tuowei2::fuzz {

struct WildClient final : supervisor::Peer {
  WildClient(ChannelId id, control::Attach attach)
      : id{id},
        request{std::move(attach)},
        channel{request.registration ? layout::ChannelKind::kInstance : layout::ChannelKind::kSender,
                WildChannel::Ring::kUp} {}

  void wake(std::uint32_t /*waiting*/) override {}
  void discard(std::span<std::byte> /*idle_pages*/) override {}
  void closed(std::uint32_t /*code*/, const std::string& /*reason*/) override { is_attached = false; }

  /// Sends a message, or reports on a delivery. Either may be disturbed.
  void speak(Input& input);

  ChannelId id;
  control::Attach request;
  WildChannel channel;
  layout::RingReader down{channel.shape.down(channel.base())};
  std::vector<layout::Attempt> attempts;  // Every delivery so far.
  bool is_attached = false;
};

class KernelRig final : private core::Observer {
 public:
  /// It has the group "g" with the pattern "e.>", a sender, and two instances.
  KernelRig();

  WildClient& pick(Input& input) {
    return *std::next(clients_.begin(), std::ptrdiff_t(input.below(clients_.size())));
  }
  void add_client(const control::Attach& request);
  void resume(WildClient& client, std::uint64_t up_position);
  void hang_up(WildClient& client);
  void ask(const control::Request& request);

  /// Lets `time` pass, and takes turns until the kernel would sleep.
  void settle(Duration time = {});
  /// Whatever has happened, the next kernel must recover the same backlogs.
  void restart();

 private:
  void start();
  void attach(WildClient& client);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> backlogs();

  void note(const core::Note& /*note*/) override {}
  void inform(const std::string& /*line*/) override {}
  void warn(const std::string& /*line*/) override {}

  journal::SimDisk disk_{1};
  Now now_{Instant{std::chrono::hours{1}}, WallTime{std::chrono::hours{500'000}}};
  std::list<WildClient> clients_;
  std::optional<supervisor::Kernel> kernel_;
};

}  // namespace tuowei2::fuzz
