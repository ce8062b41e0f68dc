// Keeps one channel attached, on a thread of its own: connects, watches for the hang-up, and resumes.
#pragma once

#include <condition_variable>
#include <mutex>

#include "client/channel_end.hpp"
#include "client/context.hpp"
#include "control/attach.hpp"
#include "os/mapping.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::control {
class Connection;
}

namespace tuowei2::client {

/// Safe from any thread.
class Link {
 public:
  /// Called on the link's thread, and never after stop().
  class Owner {
   public:
    /// The first time, `memory` is new. It stays mapped for as long as the link lives.
    virtual void on_attached(const ChannelMemory& memory, const control::Attached& answer) = 0;
    virtual void on_hang_up() = 0;
    /// Returns Resume::up_position.
    virtual std::uint64_t before_resume() = 0;
    /// For good.
    virtual void on_refused(const Error& refusal) = 0;
    /// Once per heartbeat while attached, and after tick_soon(). It may throw, to hang up for good.
    virtual void on_tick() = 0;

   protected:
    ~Owner() = default;
  };

  /// How long a name that is in use is tried for.
  static constexpr Duration kNameInUsePatience = std::chrono::seconds{5};

  /// A sender's. Until its first attach it tries only while someone is in await(), and no refusal is final.
  Link(const Context& context, Owner& owner);
  /// An instance's.
  Link(const Context& context, Owner& owner, Registration registration, int doorbell);
  ~Link() { stop(); }

  /// Starts the link if need be. Returns why it is not attached: at once for a refusal, from
  /// `absent_deadline` on if nothing listens, and otherwise at `deadline`.
  [[nodiscard]] std::optional<Error> await(Instant absent_deadline, Instant deadline);
  bool attached() const { return attached_.load(); }
  /// Whether an Attach is waiting for its answer.
  bool asking() const { return asking_.load(); }
  /// False once a new supervisor could have evicted this instance. Such a one has never seen the channel, and
  /// so cannot raise its epoch. A tick renews it.
  bool has_lease() const { return os::coarse_steady_now() < lease_end_.load(std::memory_order_relaxed); }

  /// For log lines.
  std::string describe() const;

  /// Only after the first attach.
  void wake_supervisor() const { os::signal_event(channel_->wake.get()); }
  /// Within Gate::kAskAgain.
  void tick_soon();
  /// Hangs up for good, and waits for the thread.
  void stop();

 private:
  struct Channel {
    ChannelId id;
    PrivateDescriptor wake;
    PrivateDescriptor memfd;
    os::Mapping mapping;
    ChannelMemory memory;
  };

  void run();
  void attach_and_watch();
  void send_attach(control::Connection& connection);
  void adopt(const control::Attached& answer, std::vector<os::Descriptor> descriptors);
  void watch(control::Connection& connection);
  void renew_lease(int socket);
  bool should_retry(const Error& failure);
  bool sleep(int socket, Instant deadline);

  const Context& context_;
  Owner& owner_;
  std::optional<Registration> registration_;
  int doorbell_ = -1;
  Duration tick_interval_;

  // Changed only by the link's thread.
  std::unique_ptr<Channel> channel_;
  std::optional<PrivateDescriptor> liveness_lock_;
  std::optional<Instant> name_in_use_since_;
  tuowei2_code last_logged_code_ = TUOWEI2_OK;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> asking_ = false;
  std::atomic<Instant> lease_end_{};

  std::atomic<bool> stopping_ = false;
  std::atomic<bool> tick_wanted_ = false;
  std::optional<PrivateDescriptor> kick_;  // Interrupts the thread's sleep.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
  std::uint32_t waiters_ = 0;
  std::uint64_t failures_ = 0;
  std::optional<Error> failure_;
  bool failure_is_final_ = false;
};

}  // namespace tuowei2::client
