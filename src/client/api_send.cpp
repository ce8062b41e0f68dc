// The C exports for sending.
#include "client/api.hpp"

namespace tuowei2::client {
namespace {

/// A tuowei2_receipt, and what it points to.
class OwnedReceipt : public tuowei2_receipt {
 public:
  OwnedReceipt(Tracked& send, Instant accepted_at)
      : tuowei2_receipt{},
        trace_{send.binary_trace ? to_hex(send.raw_trace) : std::move(send.raw_trace)},
        answers_{std::move(send.answers)} {
    for (const GroupAnswer& answer : answers_) {
      outcomes_.push_back(
          {bytes_of(answer.group), bytes_of(answer.text), static_cast<tuowei2_outcome_kind>(answer.outcome)});
    }
    trace_id = bytes_of(trace_);
    id = send.stored.id;
    target_count = send.stored.target_count;
    live_count = send.stored.live_count;
    duplicate = send.stored.duplicate;
    if (send.level == TUOWEI2_HANDLED) processing_ns = (os::steady_now() - accepted_at).count();
    outcomes = outcomes_.data();
    outcome_count = outcomes_.size();
  }
  OwnedReceipt(const OwnedReceipt&) = delete;
  OwnedReceipt& operator=(const OwnedReceipt&) = delete;

 private:
  std::string trace_;
  std::vector<GroupAnswer> answers_;
  std::vector<tuowei2_outcome> outcomes_;
};
static_assert(static_cast<int>(layout::GroupOutcome::kDropped) == TUOWEI2_DROPPED);

tuowei2_send_options checked_send_options(const tuowei2_send_options* given) {
  if (given == nullptr) return {};
  const tuowei2_send_options& options = sized(given, "tuowei2_send_options");
  if (options.wait > TUOWEI2_HANDLED) throw Error{TUOWEI2_INVALID, "wait must be a tuowei2_level"};
  return options;
}

/// `receipts` may be null.
void send_tracked(tuowei2_client& client, std::span<const tuowei2_message> messages,
                  const tuowei2_send_options& options, std::size_t& accepted, tuowei2_receipt** receipts) {
  Patience patience{*client.context, options.timeout_ns};
  const Instant deadline = patience.deadline();
  std::vector<Tracked> sends(messages.size(), {.level = static_cast<tuowei2_level>(options.wait)});
  std::exception_ptr not_accepted;
  try {
    client.sender->send(messages, sends.data(), patience, accepted);
  } catch (const std::exception&) {
    not_accepted = std::current_exception();
  }
  const Instant accepted_at = os::steady_now();
  const std::span sent = std::span{sends}.first(accepted);
  client.sender->await(sent, deadline);
  for (std::size_t i = 0; receipts != nullptr && i < sent.size(); ++i) {
    if (sent[i].code == TUOWEI2_OK) receipts[i] = new OwnedReceipt{sent[i], accepted_at};
  }
  // The earliest failure is reported, so that nothing before it is taken for sent.
  for (const Tracked& send : sent) {
    if (send.code != TUOWEI2_OK) throw Error{send.code, send.error};
  }
  if (not_accepted) std::rethrow_exception(not_accepted);
}

}  // namespace
}  // namespace tuowei2::client

using namespace tuowei2;
using namespace tuowei2::client;

tuowei2_code tuowei2_send(tuowei2_client* client, const tuowei2_message* message,
                          const tuowei2_send_options* options, tuowei2_receipt** receipt) {
  if (options != nullptr || receipt != nullptr) {
    return tuowei2_send_batch(client, message, 1, options, nullptr, receipt);
  }
  return guarded([&] { usable(client).sender->send(sized(message, "tuowei2_message")); });
}

tuowei2_code tuowei2_send_batch(tuowei2_client* client, const tuowei2_message* messages, size_t count,
                                const tuowei2_send_options* options, size_t* accepted,
                                tuowei2_receipt** receipts) {
  std::size_t uncounted = 0;
  std::size_t& counted = accepted != nullptr ? *accepted : uncounted;
  counted = 0;
  if (receipts != nullptr) std::fill_n(receipts, count, nullptr);
  return guarded([&] {
    usable(client);
    const tuowei2_send_options chosen = checked_send_options(options);
    if (count == 0) return;
    std::span batch{messages, count};
    std::vector<tuowei2_message> narrowed;
    if (required(messages, "tuowei2_message").size != sizeof *messages) {
      for (std::size_t i = 0; i < count; ++i) narrowed.push_back(sized(messages, "tuowei2_message", i));
      batch = narrowed;
    }
    if (chosen.wait != TUOWEI2_ACCEPTED || receipts != nullptr) {
      return send_tracked(*client, batch, chosen, counted, receipts);
    }
    Patience patience{*client->context, chosen.timeout_ns};
    client->sender->send(batch, nullptr, patience, counted);
  });
}

void tuowei2_receipt_free(tuowei2_receipt* receipt) { delete static_cast<OwnedReceipt*>(receipt); }

tuowei2_code tuowei2_try_send(tuowei2_client* client, const tuowei2_message* message) {
  return guarded([&] {
    std::optional<std::string> why = usable(client).sender->try_send(sized(message, "tuowei2_message"));
    if (!why) return TUOWEI2_OK;
    last_error() = std::move(*why);
    return TUOWEI2_FULL;
  });
}

tuowei2_code tuowei2_send_async(tuowei2_client* client, const tuowei2_message* message,
                                const tuowei2_send_options* options, tuowei2_sent_fn sent, void* context) {
  return guarded([&] {
    usable(client);
    if (sent == nullptr) throw_null("the callback");
    const tuowei2_send_options chosen = checked_send_options(options);
    auto send = std::make_unique<Sender::Async>();
    send->level = static_cast<tuowei2_level>(chosen.wait);
    send->report = [sent, context](Sender::Async& done) {
      const OwnedReceipt receipt{done, done.accepted_at};
      sent(context, done.code, done.error.c_str(), &receipt);
    };
    Patience patience{*client->context, chosen.timeout_ns};
    client->sender->send_async(sized(message, "tuowei2_message"), std::move(send), patience);
  });
}

tuowei2_code tuowei2_flush(tuowei2_client* client, int64_t timeout_ns) {
  return guarded([&] {
    const Duration timeout = usable(client).context->timeout_or_default(timeout_ns);
    client->sender->flush(deadline_after(timeout));
  });
}

void tuowei2_set_interrupt_check(tuowei2_interrupt_check_fn check, int64_t interval_ns) {
  this_thread_interrupt = {check, wait_time(interval_ns)};
}
