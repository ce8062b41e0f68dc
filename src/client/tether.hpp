// Keeps something attached to the supervisor, on a thread of its own: connects, watches for the hang-up, and
// connects again.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "client/context.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::control {
class Connection;
}

namespace tuowei2::client {

/// Safe from any thread. A derived class must stop() it in its destructor.
class Tether {
 public:
  /// How long a name that is in use is tried for.
  static constexpr Duration kNameInUsePatience = std::chrono::seconds{5};

  /// Starts the thread if need be. Returns why it is not attached: at once for a refusal, from
  /// `absent_deadline` on if nothing listens, and otherwise at `deadline`.
  [[nodiscard]] std::optional<Error> await(Instant absent_deadline, Instant deadline);
  bool attached() const { return attached_.load(); }
  /// Whether a request to attach is waiting for its answer.
  bool asking() const { return asking_.load(); }

  /// For log lines.
  virtual std::string describe() const = 0;

  /// Hangs up for good, and waits for the thread.
  void stop();

 protected:
  /// How it tries until its first attach.
  enum class Start : std::uint8_t {
    kWhileAwaited,  // Only while someone is in await(), and no refusal is final.
    kInBackground,
  };

  Tether(const Context& context, Start start) : context_{context}, start_{start} {}
  ~Tether() = default;

  // Called on the thread, in this order. An Error from the first three ends the connection.
  virtual void send_attach(control::Connection& connection) = 0;
  virtual void receive_answer(control::Connection& connection) = 0;
  /// Returns only when stopping.
  virtual void watch(control::Connection& connection) = 0;
  virtual void on_hang_up() = 0;
  /// For good.
  virtual void on_refused(const Error& refusal) = 0;
  virtual void on_finished() = 0;

  /// True from its first attach on.
  virtual bool holds_work() const = 0;
  /// What ends a sleep early. It must be readable whenever kick_descriptor() is.
  virtual int interruptions() const { return kick_->get(); }
  virtual void on_interrupted() {}

  /// True if `socket` is readable. A kick ends the sleep early.
  bool sleep(int socket, Instant deadline);
  /// False when stopping.
  bool wait_to_receive(const control::Connection& connection);
  bool stopping() const { return stopping_.load(); }
  /// Only after await().
  void kick() const { os::signal_event(kick_->get()); }
  /// Not while another thread is in await().
  int kick_descriptor();

  const Context& context_;

 private:
  void run();
  void attach_and_watch();
  bool should_retry(const Error& failure);
  bool tries_only_while_awaited() const { return start_ == Start::kWhileAwaited && !holds_work(); }

  const Start start_;

  // Changed only by the thread.
  std::optional<Instant> name_in_use_since_;
  tuowei2_code last_logged_code_ = TUOWEI2_OK;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> asking_ = false;

  std::atomic<bool> stopping_ = false;
  std::optional<PrivateDescriptor> kick_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
  std::uint32_t waiters_ = 0;
  std::uint64_t failures_ = 0;
  std::optional<Error> failure_;
  bool failure_is_final_ = false;
};

}  // namespace tuowei2::client
