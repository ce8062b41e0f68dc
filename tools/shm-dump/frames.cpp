#include "shm-dump/frames.hpp"

#include "model/limits.hpp"
#include "model/message_view.hpp"
#include "shm_layout/instance_frames.hpp"
#include "shm_layout/sender_frames.hpp"

namespace tuowei2::dump {
namespace {

/// Takes a frame's body apart from the front.
class Decoder {
 public:
  Decoder(ByteView body, const Detail& detail) : rest_{body}, detail_{detail} {}

  std::optional<Record> finish(const char* kind) {
    if (!is_sound_ || !rest_.empty()) return std::nullopt;
    record_.kind = kind;
    return std::move(record_);
  }

  template <class Fixed>
  Fixed fixed() {
    Fixed copy{};
    const std::string_view bytes = take(sizeof copy);
    if (is_sound_) std::memcpy(&copy, bytes.data(), bytes.size());
    return copy;
  }

  std::string_view take(std::size_t bytes) {
    is_sound_ = is_sound_ && bytes <= rest_.size();
    return is_sound_ ? as_text(std::exchange(rest_, rest_.subspan(bytes)).first(bytes)) : "";
  }

  Decoder& add(const char* name, std::uint64_t number) {
    record_.fields.push_back({name, number});
    return *this;
  }

  Decoder& add(const char* name, std::string_view text) {
    if (!text.empty()) record_.fields.push_back({name, std::string{text.substr(0, kMaxReasonBytes)}});
    return *this;
  }

  Decoder& rest(const char* name) { return add(name, take(rest_.size())); }
  Decoder& reason() { return rest("reason"); }
  Decoder& reply() { return rest_.empty() ? *this : payload(take(rest_.size())); }

  Decoder& attempt(const layout::Attempt& attempt) {
    return add("messageId", attempt.id).add("ticket", attempt.ticket).add("retryCount", attempt.retry_count);
  }

  Decoder& timed_attempt(const char* time_name) {
    const auto timed = fixed<layout::TimedAttempt>();
    attempt(timed.attempt);
    return timed.time_ns < 0 ? *this : add(time_name, timed.time_ns / 1'000'000);
  }

  /// A message in an outbox has no id yet.
  Decoder& message(Traffic traffic) {
    is_sound_ = is_sound_ && MessageView::fits(rest_);
    if (!is_sound_) return *this;
    const MessageView view{rest_.data()};
    take(view.size());
    if (traffic != Traffic::kSends) add("messageId", view.id());
    add("event", view.event()).add("key", view.key()).add("traceId", view.trace_id());
    return add("dedupId", view.dedup_id()).payload(view.payload());
  }

 private:
  Decoder& payload(std::string_view bytes) {
    if (detail_.payloads) record_.payload = bytes.substr(0, Detail::kMaxPayloadBytes);
    return add("payloadBytes", bytes.size());
  }

  ByteView rest_;
  const Detail& detail_;
  Record record_;
  bool is_sound_ = true;
};

std::optional<Record> decode_send(std::uint32_t kind, Decoder& in) {
  if (kind == layout::kSend) return in.message(Traffic::kSends).finish("send");
  if (kind == layout::kAwait) return in.add("messageId", in.fixed<layout::AwaitFrame>().id).finish("await");
  return std::nullopt;
}

std::optional<Record> decode_receipt(std::uint32_t kind, Decoder& in) {
  switch (kind) {
    case layout::kStored: {
      const auto frame = in.fixed<layout::StoredFrame>();
      in.add("messageId", frame.id).add("targets", frame.target_count).add("live", frame.live_count);
      return in.rest("traceId").finish(frame.duplicate != 0 ? "duplicate" : "stored");
    }
    case layout::kRefused:
      return in.add("code", in.fixed<layout::RefusedFrame>().code).reason().finish("refused");
    case layout::kOutcome: {
      const auto frame = in.fixed<layout::OutcomeFrame>();
      in.add("messageId", frame.id).add("group", in.take(frame.group_bytes));
      if (frame.outcome == layout::GroupOutcome::kAcked) return in.reply().finish("acked");
      return in.reason().finish(frame.outcome == layout::GroupOutcome::kDead ? "dead" : "dropped");
    }
    case layout::kSettled:
      return in.add("messageId", in.fixed<layout::SettledFrame>().id).finish("settled");
    default:
      return std::nullopt;
  }
}

std::optional<Record> decode_delivery(std::uint32_t kind, Decoder& in) {
  if (kind == layout::kDeadLetter) {
    const auto frame = in.fixed<layout::DeadLetterFrame>();
    return in.message(Traffic::kDeliveries).add("attempts", frame.attempts).reason().finish("dead-letter");
  }
  if (kind != layout::kDeliver) return std::nullopt;
  const auto frame = in.fixed<layout::DeliverFrame>();
  in.message(Traffic::kDeliveries)
      .add("retryCount", std::uint64_t{frame.retry_count})
      .add("ticket", frame.ticket);
  if (frame.after != layout::kNoTicket) in.add("afterTicket", frame.after);
  return in.finish("deliver");
}

std::optional<Record> decode_result(std::uint32_t kind, Decoder& in) {
  switch (kind) {
    case layout::kStart:
      return in.attempt(in.fixed<layout::Attempt>()).finish("start");
    case layout::kHandBack:
      return in.attempt(in.fixed<layout::Attempt>()).finish("hand-back");
    case layout::kRunning:
      return in.attempt(in.fixed<layout::Attempt>()).finish("running");
    case layout::kAck:
      return in.attempt(in.fixed<layout::Attempt>()).reply().finish("ack");
    case layout::kFatal:
      return in.attempt(in.fixed<layout::Attempt>()).reason().finish("fatal");
    case layout::kRetry:
      return in.timed_attempt("delayMs").reason().finish("retry");
    case layout::kExtend:
      return in.timed_attempt("windowMs").finish("extend");
    case layout::kLeaving:
      return in.finish("leaving");
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Record> decode_frame(Traffic traffic, std::uint32_t kind, ByteView body, const Detail& detail) {
  constexpr std::array kDecoders{decode_send, decode_receipt, decode_delivery, decode_result};
  Decoder in{body, detail};
  return kDecoders.at(static_cast<std::size_t>(traffic))(kind, in);
}

}  // namespace tuowei2::dump
