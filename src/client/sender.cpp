#include "client/sender.hpp"

#include <fmt/core.h>

#include "client/handling.hpp"
#include "model/names.hpp"

namespace tuowei2::client {
namespace {

std::string describe(const Refusals& refusals) {
  return fmt::format("the supervisor refused {} because {}",
                     counted(refusals.count, "accepted message", "accepted messages, the first"),
                     refusals.first_reason);
}

Error client_closed() { return Error{TUOWEI2_CLOSED, "the client is closed"}; }

}  // namespace

Instant Patience::deadline() {
  if (!deadline_) deadline_ = deadline_after(context_.timeout_or_default(timeout_ns_));
  return *deadline_;
}

void Sender::connect(Instant deadline) {
  attach(deadline_after(context_->settings.connect_timeout), deadline);
}

void Sender::attach(Instant absent_deadline, Instant deadline) {
  {
    const std::lock_guard lock{lock_};
    if (open_) return;
    throw_if_shut();
  }
  if (const auto why = link_.await(absent_deadline, deadline)) throw Error{*why};
}

void Sender::throw_if_shut() const {
  if (closing_) throw client_closed();
  if (failure_) throw Error{*failure_};
}

std::string Sender::why_not(Admission admission) const {
  if (admission == Admission::kBlocked) return printable(outbox_->blocked_reason());
  if (callbacks_owed_ >= kMostCallbacksOwed) return "too many earlier sends still wait for their callbacks";
  if (link_.attached()) return "the outbox is full, as the supervisor has not kept up";
  return fmt::format("the outbox is full, and no supervisor answers at {}: start tuowei2d",
                     printable(context_->settings.registry_address));
}

void Sender::send(const tuowei2_message& message) {
  const RawTrace trace = inherited_trace();
  bool is_sent = false;
  bool has_run_long = false;
  {
    const Locked locked{*this};
    is_sent = open_ && outbox_->put(message, trace, nullptr) == Admission::kAccepted;
    has_run_long = is_sent && outbox_->take_long_run();
  }
  if (has_run_long) [[unlikely]]
    os::offer_core();
  if (is_sent) [[likely]]
    return;
  Patience patience{*context_, 0};
  std::size_t accepted = 0;
  send({&message, 1}, nullptr, patience, accepted);
}

void Sender::send(std::span<const tuowei2_message> messages, Tracked* tracked, Patience& patience,
                  std::size_t& accepted) {
  constexpr std::size_t kMostPerPublish = 64;
  const RawTrace trace = inherited_trace();
  const auto put_next = [&] {
    const Admission admission =
        outbox_->put(messages[accepted], trace, tracked != nullptr ? &tracked[accepted] : nullptr);
    if (admission == Admission::kAccepted) ++accepted;
    return admission;
  };
  while (accepted < messages.size()) {
    const std::size_t goal = std::min(messages.size(), accepted + kMostPerPublish);
    bool has_run_long = false;
    {
      const Locked locked{*this};
      while (open_ && accepted < goal && put_next() == Admission::kAccepted) continue;
      has_run_long = open_ && outbox_->take_long_run();
    }
    if (has_run_long) os::offer_core();
    if (accepted == goal) continue;
    check_message(messages[accepted]);  // A bad message need not wait for a supervisor.
    put_waiting(patience, put_next);
  }
}

std::optional<std::string> Sender::try_send(const tuowei2_message& message) {
  constexpr Duration kFirstAnswerTime = std::chrono::milliseconds{100};
  const RawTrace trace = inherited_trace();
  for (;;) {
    {
      const Locked locked{*this};
      if (open_) [[likely]] {
        const Admission admission = outbox_->put(message, trace, nullptr);
        if (admission == Admission::kAccepted) return std::nullopt;
        outbox_->collect();  // The supervisor may be waiting for room for its refusals.
        return why_not(admission);
      }
    }
    check_message(message);
    try {
      attach(Instant{}, link_.asking() ? Instant{} : deadline_after(kFirstAnswerTime));
    } catch (const Error& failure) {
      if (failure.code() != TUOWEI2_NO_SUPERVISOR || !link_.asking()) throw;
      return "the client is still attaching: try again, or connect first";
    }
  }
}

void Sender::await(std::span<Tracked> sends, Instant deadline) {
  if (sends.empty()) return;
  const auto all_done = [&] {
    while (!sends.empty() && sends.front().done) sends = sends.subspan(1);
    return sends.empty();
  };
  wait_until(deadline, all_done);
  if (sends.empty()) return;
  const std::lock_guard lock{lock_};
  const std::string cause = why_unanswered();
  for (Tracked& send : sends) outbox_->receipts().abandon(send, cause);
}

std::string Sender::why_unanswered() const {
  if (failure_) return failure_->what();
  if (link_.attached()) return "the time ran out";
  return fmt::format("the time ran out with no supervisor at {}",
                     printable(context_->settings.registry_address));
}

void Sender::flush(Instant deadline) {
  {
    const std::lock_guard lock{lock_};
    if (closing_) throw client_closed();
  }
  await_stored(deadline);
}

void Sender::await_stored(Instant deadline) {
  std::unique_lock lock{lock_};
  if (!outbox_) return;
  const std::uint64_t position = outbox_->position();
  lock.unlock();
  wait_until(deadline, [&] { return outbox_->has_stored(position); });

  const Locked locked{*this};
  const bool stored = outbox_->has_stored(position);
  outbox_->collect();
  const Refusals refusals = outbox_->receipts().take_refusals();
  refusals_logged_ = 0;
  if (!stored) {
    const std::size_t count = outbox_->count_unstored(position);
    throw Error{TUOWEI2_OUTCOME_UNKNOWN,
                fmt::format("{}: {}{}", why_unanswered(),
                            count != 0 ? counted(count, "accepted message is", "accepted messages are") +
                                             " not known to be stored"
                                       : "the last accepted messages are not known to be on disk",
                            refusals.count != 0 ? "; and " + describe(refusals) : "")};
  }
  if (refusals.count != 0) throw Error{refusals.first_code, describe(refusals)};
}

void Sender::close(Instant deadline) {
  std::unique_lock lock{lock_};
  if (closing_) return;
  if (callbacks_owed_ != 0 && !on_callback_thread()) {
    awaiting_callbacks_ = true;
    lock.unlock();
    wait_until(deadline, [&] { return callbacks_owed_ == 0; });
    lock.lock();
  }
  if (std::exchange(closing_, true)) return;
  open_ = false;
  lock.unlock();

  std::exception_ptr unstored;
  try {
    await_stored(deadline);
  } catch (const Error&) {
    unstored = std::current_exception();
  }
  link_.stop();
  end(client_closed());
  std::unique_lock joining{thread_mutex_};
  std::thread callbacks = std::move(callback_thread_);
  joining.unlock();
  finish_thread(callbacks);
  if (unstored) std::rethrow_exception(unstored);
}

void Sender::end(const Error& cause) {
  {
    const std::lock_guard lock{lock_};
    open_ = false;
    if (!failure_) failure_ = cause;
    if (!outbox_) return;
    outbox_->collect();
  }
  link_.bells().ring();
}

void Sender::on_attached(const ChannelMemory& memory, const control::Attached& answer) {
  const std::array seed{os::random_word(), os::random_word()};
  {
    const Locked locked{*this};
    if (outbox_) {
      outbox_->resume(answer.max_payload_bytes);
    } else {
      outbox_.emplace(memory, seed);
      open_ = !closing_;
    }
  }
  link_.bells().ring();  // The old supervisor may have died owing a wake.
}

void Sender::on_refused(const Error& refusal) {
  context_->log(TUOWEI2_LOG_ERROR, fmt::format("this client can send no more: {}", refusal.what()));
  end(refusal);
}

void Sender::on_tick() {
  std::string news;
  {
    const Locked locked{*this};
    outbox_->collect();
    if (outbox_->damaged()) throw Error{TUOWEI2_DAMAGED, "the supervisor's receipts make no sense"};
    os::discard_pages(outbox_->take_idle_spill());
    const Refusals& refusals = outbox_->receipts().refusals();
    if (std::exchange(refusals_logged_, refusals.count) != refusals.count) news = describe(refusals);
  }
  if (!news.empty()) context_->log(TUOWEI2_LOG_ERROR, news);
}

}  // namespace tuowei2::client
