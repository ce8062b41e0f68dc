// The C++ API: a header-only layer over tuowei2.h. Failures throw tuowei2::Error.
#pragma once

#if __cplusplus < 202002L
#error "tuowei2.hpp needs C++20: compile with -std=c++20, or use the C API in tuowei2.h"
#endif

#include "tuowei2/direct.hpp"
#include "tuowei2/message.hpp"
#include "tuowei2/stopping.hpp"
#include "tuowei2/subscription.hpp"

namespace tuowei2 {

/// Precedence: set(), TUOWEI2_<KEY> variable, file, default.
class Config {
 public:
  Config() : Config{nullptr} {}
  static Config load(const std::string& file) { return Config{file.c_str()}; }

  /// Takes a key and a value as the file spells them, such as "send-timeout" and "2s".
  Config& set(const std::string& key, const std::string& value) {
    detail::must(tuowei2_config_set(raw_.get(), key.c_str(), value.c_str()));
    return *this;
  }

  using Log = std::function<void(tuowei2_log_level level, std::string_view line)>;

  /// Takes the library's log lines instead of standard error. It may run on any thread, and on several at
  /// once. It must not throw or call the library.
  Config& on_log(Log log) {
    const auto write = [](void* context, tuowei2_log_level level, const char* line) noexcept {
      (*static_cast<Log*>(context))(level, line);
    };
    detail::must(
        tuowei2_config_set_log(raw_.get(), write, new Log{std::move(log)}, detail::delete_context<Log>));
    return *this;
  }

  const tuowei2_config* handle() const { return raw_.get(); }

 private:
  explicit Config(const char* file) {
    tuowei2_config* raw = nullptr;
    detail::must(tuowei2_config_new(file, &raw));
    raw_.reset(raw);
  }

  detail::Handle<tuowei2_config, tuowei2_config_free> raw_;
};

/// A program's link to the supervisor. Safe to share between threads. It reconnects by itself: while the
/// supervisor is away, sends fill the ring and then wait. After fork() the child gets TUOWEI2_FORKED from it.
/// The destructor closes it, and logs what close() would throw.
class Client {
 public:
  /// Contacts nobody yet.
  explicit Client(const Config& config = {}) {
    tuowei2_client* raw = nullptr;
    detail::must(tuowei2_client_new(config.handle(), &raw));
    raw_.reset(raw);
  }

  /// Attaches for sending now, as the first send otherwise does. Waits up to connect-timeout-ms.
  void connect() { detail::must(tuowei2_client_connect(handle())); }

  /// Returns once the message is accepted, which waits only while the ring or a target group is full.
  void send(const Message& message) {
    std::vector<tuowei2_header> headers;
    const tuowei2_message raw = detail::to_c(message, headers);
    detail::must(tuowei2_send(handle(), &raw, nullptr, nullptr));
  }

  /// Blocks until `options.wait` is reached. After TUOWEI2_OUTCOME_UNKNOWN the message may still be
  /// delivered; after any other failure it will not be.
  Receipt send(const Message& message, const SendOptions& options) {
    std::vector<tuowei2_header> headers;
    const tuowei2_message raw = detail::to_c(message, headers);
    const tuowei2_send_options raw_options = detail::to_c(options);
    tuowei2_receipt* receipt = nullptr;
    detail::must(tuowei2_send(handle(), &raw, &raw_options, &receipt));
    return detail::from_c(*OwnedReceipt{receipt});
  }

  Receipt send(const Message& message, Wait wait) { return send(message, SendOptions{wait}); }

  /// Blocks only until the message is accepted. Unless this throws, `sent(const Status&, const Receipt&)`
  /// then runs exactly once on a library thread. Callbacks run one at a time, may send, and must not throw.
  template <class Callback>
  void send(const Message& message, const SendOptions& options, Callback sent) {
    std::vector<tuowei2_header> headers;
    const tuowei2_message raw = detail::to_c(message, headers);
    const tuowei2_send_options raw_options = detail::to_c(options);
    const auto run = [](void* context, tuowei2_code code, const char* error,
                        const tuowei2_receipt* receipt) noexcept {
      const std::unique_ptr<Callback> callback{static_cast<Callback*>(context)};
      (*callback)(Status{code, error}, detail::from_c(*receipt));
    };
    auto* context = new Callback{std::move(sent)};
    const tuowei2_code code = tuowei2_send_async(handle(), &raw, &raw_options, run, context);
    if (code != TUOWEI2_OK) delete context;
    detail::must(code);
  }

  /// Accepts the message or says why not: TUOWEI2_FULL where send() would wait. If the client has not
  /// attached yet, it tries that once: call connect() first to keep even that off this path.
  Status try_send(const Message& message) {
    std::vector<tuowei2_header> headers;
    const tuowei2_message raw = detail::to_c(message, headers);
    const tuowei2_code code = tuowei2_try_send(handle(), &raw);
    return code == TUOWEI2_OK ? Status{} : Status{code, tuowei2_last_error()};
  }

  /// Sends in order, then waits until all reach `options.wait`. Gives receipts from Wait::kStored on. A batch
  /// is not atomic: `*accepted`, if given, is how many were accepted, also when this throws.
  std::vector<Receipt> send_batch(std::span<const Message> messages, const SendOptions& options = {},
                                  std::size_t* accepted = nullptr) {
    std::size_t header_count = 0;
    for (const Message& message : messages) header_count += message.headers.size();
    std::vector<tuowei2_header> headers;
    headers.reserve(header_count);  // So that they never move.
    std::vector<tuowei2_message> raw;
    raw.reserve(messages.size());
    for (const Message& message : messages) raw.push_back(detail::to_c(message, headers));

    const tuowei2_send_options raw_options = detail::to_c(options);
    std::vector<tuowei2_receipt*> given(options.wait == Wait::kAccepted ? 0 : messages.size());
    const tuowei2_code code = tuowei2_send_batch(handle(), raw.data(), raw.size(), &raw_options, accepted,
                                                 given.empty() ? nullptr : given.data());
    const std::vector<OwnedReceipt> owned(given.begin(), given.end());
    detail::must(code);
    std::vector<Receipt> receipts;
    receipts.reserve(owned.size());
    for (const OwnedReceipt& receipt : owned) receipts.push_back(detail::from_c(*receipt));
    return receipts;
  }

  /// Waits until all that was accepted before the call is stored. Throws if time runs out, or if the
  /// supervisor refused sends that nobody waited for.
  void flush(std::optional<std::chrono::nanoseconds> timeout = {}) {
    detail::must(tuowei2_flush(handle(), detail::to_c(timeout)));
  }

  /// Closes its subscriptions, waits as flush() does and for the callbacks of earlier sends, then hangs up.
  void close(std::optional<std::chrono::nanoseconds> timeout = {}) {
    detail::must(tuowei2_client_close(handle(), detail::to_c(timeout)));
  }

  /// Runs `handler(const Delivery&)` on library threads, up to `concurrency` at once. It returns a Result, or
  /// nothing to ack; an exception is a retry. It may start before this returns.
  ///
  /// If a supervisor is there, this returns attached or throws its refusal; a name in use is tried for 5 s.
  /// If none is, this returns at once and the subscription attaches in the background.
  template <std::invocable<const Delivery&> Handler>
  Subscription subscribe(const SubscribeOptions& options, Handler handler) {
    return Subscription{detail::subscribe(handle(), options, std::move(handler))};
  }

  /// The same, but you poll.
  Poller subscribe(const SubscribeOptions& options) {
    return Poller{detail::subscribe(handle(), options, nullptr)};
  }

  /// Opens one event on the direct lane. Waits up to connect-timeout-ms for a supervisor. The subscribers
  /// that it knows have joined on return.
  DirectPublisher publish_direct(const DirectPublishOptions& options) { return {handle(), options}; }

  /// Runs `handler(const DirectMessage&)` on one library thread; an exception is logged. If a supervisor is
  /// there, this returns having joined the publishers that it knows. If not, it attaches in the background.
  template <std::invocable<const DirectMessage&> Handler>
  DirectSubscription subscribe_direct(const DirectSubscribeOptions& options, Handler handler) {
    return DirectSubscription{detail::subscribe_direct(handle(), options, std::move(handler))};
  }

  /// The same, but you poll.
  DirectPoller subscribe_direct(const DirectSubscribeOptions& options) {
    return DirectPoller{detail::subscribe_direct(handle(), options, nullptr)};
  }

  tuowei2_client* handle() const { return raw_.get(); }

 private:
  using OwnedReceipt = detail::Handle<tuowei2_receipt, tuowei2_receipt_free>;

  detail::Handle<tuowei2_client, tuowei2_client_free> raw_;
};

}  // namespace tuowei2
