#include "client/direct/subscriber.hpp"

#include <fmt/core.h>

#include "client/bell.hpp"
#include "client/c_text.hpp"
#include "model/names.hpp"

namespace tuowei2::client::direct {
namespace {

/// About a microsecond's worth, shared among the streams.
constexpr std::size_t kLooksForFrames = 512;
constexpr std::size_t kEagerLooks = 128;
/// Until a core that shares our cache would have answered. One further off gets the line sooner if we ask
/// less often.
constexpr std::size_t kQuickLooks = 16;
/// From about one microsecond to about ten.
constexpr std::uint32_t kFewestPauses = 64;
constexpr std::uint32_t kMostPauses = 512;

control::DirectAttach make_subscribing_request(const tuowei2_direct_subscribe_options& options,
                                               const Context& context) {
  if (options.mode > TUOWEI2_DIRECT_SKIP) throw Error{TUOWEI2_INVALID, "the mode must be block or skip"};
  if (options.events == nullptr && options.event_count != 0) throw Error{TUOWEI2_INVALID, "events is null"};
  control::DirectAttach request{context.client_id, make_end(view_of(options.name), context.settings)};
  request.end.skips = options.mode == TUOWEI2_DIRECT_SKIP;
  for (const tuowei2_bytes& event : std::span{options.events, options.event_count}) {
    request.patterns.emplace_back(view_of(event));
  }
  control::check(request);
  return request;
}

}  // namespace

const char* read_with_message_handler(void* handler, void* run, const tuowei2_direct_source* publisher,
                                      std::uint64_t missed) {
  const MessageHandler target = *static_cast<MessageHandler*>(handler);
  static_cast<layout::DirectRun*>(run)->read([&](ByteView payload, std::uint64_t sequence) {
    const tuowei2_direct_message message{bytes_of(as_text(payload)), sequence, std::exchange(missed, 0),
                                         publisher};
    target.handle(target.context, &message);
  });
  return nullptr;
}

Subscriber::Subscriber(std::shared_ptr<Context> context, const tuowei2_direct_subscribe_options& options,
                       UserContext user)
    : context_{std::move(context)},
      user_{std::move(user)},
      message_handler_{options.handler, options.context},
      thread_handler_{options.handler != nullptr ? RunHandler{read_with_message_handler, &message_handler_}
                                                 : RunHandler{options.inline_handler, options.context}},
      on_notice_{options.on_notice},
      request_{make_subscribing_request(options, *context_)},
      memory_{request_.end},
      desk_{*reinterpret_cast<layout::DirectDesk*>(memory_.mapping.data())},
      sleeper_{desk_.sleeps, context_->settings.idle},
      peers_{*context_, *this, sleeper_, request_, memory_.memfd.get()} {
  desk_.magic = layout::kDirectDeskMagic;
  desk_.layout_version = layout::kLayoutVersion;
  desk_.skips = request_.end.skips ? 1 : 0;
  desk_.subscriber = request_.end.id;
}

void Subscriber::start() {
  const config::Settings& settings = context_->settings;
  const auto why = peers_.await(Instant{}, deadline_after(settings.send_timeout));
  if (why && why->code() != TUOWEI2_NO_SUPERVISOR) throw Error{*why};
  sleeper_.wait(deadline_after(settings.connect_timeout), 1, [&] {
    const std::lock_guard lock{mutex_};
    return std::ranges::all_of(
        arrivals_, [](const auto& stream) { return stream->is_offered_seat() || stream->publisher().gone; });
  });
  if (thread_handler_.read == nullptr) return;
  thread_ = start_thread("tuowei2-direct", [self = shared_from_this()] { self->run_handler(); });
}

void Subscriber::close() {
  closed_ = true;
  if (polling_) closed_while_polling_ = shared_from_this();
  interrupt();
  finish_thread(thread_);
}

void Subscriber::interrupt() {
  interrupted_ = true;
  sleeper_.nudge();
}

void Subscriber::on_met(const std::shared_ptr<Peer>& peer) {
  const std::lock_guard lock{mutex_};
  // Before the cursor shows, or a poll could miss what a publisher sends on seeing it.
  changed_ = true;
  try {
    arrivals_.push_back(std::make_unique<Stream>(peer, desk_, closed_));
  } catch (const std::bad_alloc&) {
    throw Error{TUOWEI2_SYSTEM, "there is no memory to copy its ring into"};
  }
  peer->ring();  // It may be waiting for subscribers.
}

void Subscriber::on_refused(const Error& refusal) {
  const std::lock_guard lock{mutex_};
  refusal_ = refusal;
  changed_ = true;
}

void Subscriber::run_handler() {
  context_->log_failure([&] {
    while (!closed_) {
      wait_and_read(thread_handler_, SIZE_MAX, Duration::max(), Release::kAtOnce);
      if (failure_ == nullptr) continue;
      context_->log_thrown([&] { return "the handler of " + peers_.describe(); }, failure_);
    }
  });
}

void Subscriber::check_is_polled() const {
  if (thread_handler_.read != nullptr) [[unlikely]]
    throw Error{TUOWEI2_INVALID, "this direct subscriber has a handler: subscribe without one to poll"};
  if (polling_) [[unlikely]]
    throw Error{TUOWEI2_INVALID, "this direct subscriber is being polled already: a callback cannot do that"};
}

std::size_t Subscriber::poll(RunHandler handler, std::size_t max, Duration timeout, Release release) {
  check_is_polled();
  struct Polling {
    Subscriber& subscriber;
    ~Polling() {
      subscriber.polling_ = false;
      const auto last_owner = std::move(subscriber.closed_while_polling_);
    }
  } const polling{*this};
  polling_ = true;

  const std::size_t count = wait_and_read(handler, max, timeout, release);
  if (sleeper_.has_descriptor() && count < max) {
    sleeper_.arm_descriptor();
    if (holds_room_ || has_work()) sleeper_.nudge();
  }
  return count;
}

void Subscriber::release() {
  check_is_polled();
  release_streams();
}

int Subscriber::descriptor() {
  check_is_polled();
  return sleeper_.descriptor();
}

void Subscriber::release_streams() {
  if (!std::exchange(holds_room_, false)) return;
  for (const auto& stream : streams_) {
    if (stream->is_seated()) stream->release();
  }
}

std::size_t Subscriber::wait_and_read(RunHandler handler, std::size_t max, Duration timeout,
                                      Release release) {
  release_streams();
  failure_ = nullptr;
  if (std::exchange(at_writers_heels_, false)) {
    for (std::uint32_t pause = 0; pause < pauses_; ++pause) os::relax();
  }
  std::optional<Instant> deadline;
  for (;;) {
    const bool noticed = (in_flux_ || changed_.load(std::memory_order_relaxed)) && follow_changes();
    std::size_t count = read_streams(handler, max, release);
    // A frame that comes at once, as an answer does, is spared the way back out of the sleeper.
    const std::size_t eager_looks =
        timeout == Duration{} || noticed ? 0 : kEagerLooks / (1 + streams_.size());
    for (std::size_t look = 0; look < eager_looks && count == 0; ++look) {
      look < kQuickLooks ? os::finish_loads() : os::relax();
      count = read_streams(handler, max, release);
    }
    if (count != 0) sleeper_.get_up();
    const bool interrupted = interrupted_.load(std::memory_order_relaxed) && interrupted_.exchange(false);
    if (count != 0 || noticed || interrupted || max == 0 || timeout == Duration{} || closed_) return count;
    if (deadline && os::steady_now() >= *deadline) return 0;
    if (!deadline) deadline = deadline_after(timeout);
    const std::size_t looks = 1 + kLooksForFrames / (1 + streams_.size());
    if (!sleeper_.wait(*deadline, looks, [&] { return has_work(); })) return 0;
  }
}

bool Subscriber::has_work() const {
  for (const auto& stream : streams_) {
    if (stream->is_seated() ? stream->has_frame() : stream->is_offered_seat()) return true;
    if (in_flux_ && (stream->is_damaged() || stream->publisher().gone)) return true;
  }
  return changed_.load(std::memory_order_relaxed) || interrupted_.load(std::memory_order_relaxed);
}

[[gnu::always_inline]] inline std::size_t Subscriber::read_streams(RunHandler handler, std::size_t max,
                                                                   Release release) {
  std::size_t count = 0;
  for (std::size_t left = streams_.size(); left != 0 && count < max && failure_ == nullptr; --left) {
    if (next_in_turn_ >= streams_.size()) next_in_turn_ = 0;
    Stream& stream = *streams_[next_in_turn_++];
    if (!stream.is_seated() || !stream.has_frame()) continue;

    layout::DirectRun run = stream.begin_run(max - count);
    const std::byte* const start = run.next;
    failure_ = handler.read(handler.context, &run, &stream.source(), stream.missed());
    context_->process.check();  // The handler may have forked.
    const std::size_t read = stream.end_run(run);
    count += read;
    in_flux_ = in_flux_ || stream.is_damaged();
    if (count < max && run.next < run.stop) pace_after(read, static_cast<std::size_t>(run.next - start));
    if (release == Release::kAtOnce) {
      stream.release();
    } else {
      holds_room_ = true;
    }
  }
  return count;
}

/// A reader that has caught up takes the very lines that the publisher is about to write, and stalls it. So
/// after a burst it lets the publisher get ahead, and the further the faster that one writes. A lone message
/// is never made to wait.
void Subscriber::pace_after(std::size_t frames, std::size_t bytes) {
  constexpr std::size_t kFloodBytesPerPause = 16;
  at_writers_heels_ = frames > 1;
  const bool flooded = at_writers_heels_ && bytes >= kFloodBytesPerPause * pauses_;
  pauses_ = std::clamp(flooded ? 2 * pauses_ : pauses_ / 2, kFewestPauses, kMostPauses);
}

bool Subscriber::follow_changes() {
  if (changed_.exchange(false) || streams_.empty()) {
    const std::lock_guard lock{mutex_};
    std::ranges::move(arrivals_, std::back_inserter(streams_));
    arrivals_.clear();
    if (refusal_ && streams_.empty()) {
      in_flux_ = true;
      throw Error{*refusal_};
    }
  }
  bool noticed = false;
  in_flux_ = false;
  for (std::unique_ptr<Stream>& stream : streams_) {
    // First, because all that it ever published is visible once it is seen to have gone.
    const bool gone = stream->publisher().gone;
    if (!stream->is_seated() && stream->take_seat()) {
      notify({&stream->source(), 0, TUOWEI2_DIRECT_JOINED});
      noticed = true;
    }
    in_flux_ = in_flux_ || gone || !stream->is_seated() || stream->is_damaged();
    if (!stream->is_damaged() && (!gone || (stream->is_seated() && stream->has_frame()))) continue;
    if (stream->is_damaged()) {
      context_->log(TUOWEI2_LOG_WARN, fmt::format("{} dropped {}, whose ring is damaged", peers_.describe(),
                                                  control::describe(stream->publisher().end)));
    }
    if (stream->is_seated()) notify(stream->last_notice());
    noticed = noticed || stream->is_seated();
    stream.reset();
  }
  std::erase(streams_, nullptr);
  return noticed;
}

void Subscriber::notify(const tuowei2_direct_notice& notice) const {
  if (on_notice_ != nullptr && !closed_) on_notice_(user_.get(), &notice);
}

}  // namespace tuowei2::client::direct
