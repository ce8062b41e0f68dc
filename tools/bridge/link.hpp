// One connection to NATS. It never reconnects by itself, so nothing is sent or skipped behind our back.
#pragma once

#include <functional>

#include "bridge/nats.hpp"
#include "bridge/settings.hpp"

namespace tuowei2::bridge {

/// How long NATS may stay silent before we connect again.
inline constexpr std::chrono::milliseconds kPatience{5000};
/// The longest that a loop waits before it looks whether to stop.
inline constexpr std::chrono::milliseconds kGlance{250};

/// After a stop signal, or once either direction has failed for good.
bool stopping();
void stop();
/// Sleeps, but not once stopping().
void rest(Duration time);

/// Everything throws Outage.
class Link {
 public:
  /// Connects, and creates the stream if it is missing.
  Link(const Settings& settings, natsOptions* options);

  const Settings& settings() const { return settings_; }
  natsConnection* connection() const { return connection_.get(); }
  jsCtx* jetstream() const { return jetstream_.get(); }
  const char* stream_name() const { return settings_.bridge_stream.c_str(); }
  /// As it was on connecting, or at the last refresh.
  const jsStreamInfo& stream() const { return *stream_; }
  void refresh_stream();

  /// The result lasts as long as this does.
  natsSubscription* subscribe(const std::string& subject);

  /// Safe to log.
  std::string server() const;
  void check_connected() const;

 private:
  void create_stream();
  void check_stream() const;

  const Settings& settings_;
  // Freed only once the connection has closed: nats.c 3.4 can go on using one that is freed as a message
  // arrives.
  std::vector<NatsSubscription> subscriptions_;
  NatsConnection connection_;
  JetStream jetstream_;
  StreamInfo stream_;
};

/// What nats.c makes of any empty message with the status 503.
class NoResponders : public Outage {
 public:
  using Outage::Outage;
};

/// A subject that only we hear.
class Inbox {
 public:
  /// `tail` is added to the subject that it listens on.
  explicit Inbox(Link& link, std::string_view tail = {});

  const std::string& subject() const { return subject_; }
  /// Null after a timeout. Zero does not wait.
  NatsMessage next(std::chrono::milliseconds timeout);

 private:
  const Link& link_;
  std::string subject_;
  Owned<natsSubscription, natsSubscription_Unsubscribe> subscription_;
};

/// Runs `work` on one link after another, until stopping(). It calls `ready` once it is carrying messages.
/// Throws whatever is no Outage.
using Work = std::function<void(Link& link, const std::function<void()>& ready)>;
void keep_connected(const Settings& settings, std::string_view direction, const Work& work);

}  // namespace tuowei2::bridge
