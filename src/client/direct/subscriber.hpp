// A direct subscriber: takes its publishers' streams in turn, and waits when none has anything.
#pragma once

#include "client/direct/stream.hpp"

namespace tuowei2::client::direct {

/// What reads runs, with its context.
struct RunHandler {
  tuowei2_direct_run_fn read;
  void* context;
};

/// A C handler, as the context of read_with_message_handler.
struct MessageHandler {
  tuowei2_direct_handler_fn handle;
  void* context;
};
const char* read_with_message_handler(void* handler, void* run, const tuowei2_direct_source* publisher,
                                      std::uint64_t missed);

/// For one thread at a time. The tether's thread brings new streams meanwhile.
class Subscriber final : public std::enable_shared_from_this<Subscriber>, private Peers::Owner {
 public:
  /// When a publisher gets back the room of what was read.
  enum class Release : std::uint8_t { kAtOnce, kAtNextCall };

  Subscriber(std::shared_ptr<Context> context, const tuowei2_direct_subscribe_options& options,
             UserContext user);
  ~Subscriber() { peers_.stop(); }

  /// Attaches, joins the publishers that are there, and starts the handler's thread if there is a handler.
  void start();
  /// May be called from a callback, which then outlasts it.
  void close();

  std::size_t poll(RunHandler handler, std::size_t max, Duration timeout, Release release);
  void release();
  int descriptor();
  /// From any thread.
  void interrupt();
  Peers& peers() { return peers_; }

 private:
  void on_met(const std::shared_ptr<Peer>& peer) override;
  void on_gone(const Peer&) override { changed_ = true; }
  void on_refused(const Error& refusal) override;

  void check_is_polled() const;
  void run_handler();
  std::size_t wait_and_read(RunHandler handler, std::size_t max, Duration timeout, Release release);
  std::size_t read_streams(RunHandler handler, std::size_t max, Release release);
  void pace_after(std::size_t frames, std::size_t bytes);
  void release_streams();
  bool has_work() const;
  /// True if it gave a notice.
  bool follow_changes();
  void notify(const tuowei2_direct_notice& notice) const;

  const std::shared_ptr<Context> context_;
  const UserContext user_;
  MessageHandler message_handler_;
  const RunHandler thread_handler_;
  const tuowei2_direct_notice_fn on_notice_;
  const control::DirectAttach request_;
  const OwnMemory memory_;
  layout::DirectDesk& desk_;
  Sleeper sleeper_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> arrivals_;
  std::optional<Error> refusal_;
  std::atomic<bool> changed_ = false;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> closed_ = false;

  // The reading thread's.
  std::vector<std::unique_ptr<Stream>> streams_;
  std::size_t next_in_turn_ = 0;
  bool in_flux_ = false;  // A stream is yet to be seated, or is ending.
  bool holds_room_ = false;
  std::uint32_t pauses_ = 0;  // See pace_after().
  bool at_writers_heels_ = false;
  bool polling_ = false;
  const char* failure_ = nullptr;
  std::shared_ptr<Subscriber> closed_while_polling_;

  std::thread thread_;
  Peers peers_;
};

}  // namespace tuowei2::client::direct
