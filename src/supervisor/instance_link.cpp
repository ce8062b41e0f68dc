#include "supervisor/instance_link.hpp"

#include "model/limits.hpp"

namespace tuowei2::supervisor {

using layout::shared;

InstanceLink::InstanceLink(const ChannelSetup& setup, std::vector<Link*>& active, core::Core& core,
                           Registration registration, std::optional<std::uint64_t> resume_position)
    : Link{setup, active} {
  const core::Joined joined = core.join(*this, id_, std::move(registration), resume_position.has_value());
  group_ = &joined.group;
  instance_ = &joined.instance;
  created_group_ = joined.created_group;
  if (resume_position) {
    for (std::uint32_t ticket = 0; ticket < layout::kMaxTickets; ++ticket) mark_superseded(ticket, 0);
  }
  resume(resume_position.value_or(0));
}

/// Takes over what the instance ran for earlier supervisors, and applies the results that they did not store.
void InstanceLink::resume(std::uint64_t position) {
  bool is_leaving = false;
  group_->begin_results(*instance_);
  up_.refresh();
  while (up_.position() < position) {
    const auto frame = up_.peek();
    const auto attempt = frame ? frame->fixed<layout::Attempt>() : std::nullopt;
    const bool proves_it_ran = attempt && (frame->kind == layout::kAck || frame->kind == layout::kRetry ||
                                           frame->kind == layout::kFatal || frame->kind == layout::kRunning);
    if (!frame || (proves_it_ran && !(group_->adopt(*instance_, *attempt) && read(*frame)))) {
      close_for_breach("a result that fits no delivery");
      break;
    }
    is_leaving = is_leaving || frame->kind == layout::kLeaving;
    up_.pop(*frame);
  }
  group_->end_results(*instance_);
  group_->finish_resume(*instance_);
  if (is_leaving) group_->on_leaving(*instance_);
}

bool InstanceLink::take_in() {
  if (closed_) return false;
  if (full_at_ && *full_at_ != down_.released()) {
    full_at_.reset();
    group_->wake_if_stalled();
    worked_ = true;
  }
  const bool recalling = instance_->recalling;  // order[start]: the ring is read after the epoch rose.
  if (is_left_alone() && !recalling) return worked_;
  if (up_.refresh() == 0 && !recalling && !hung_up_ && !up_.damaged()) return worked_;
  // With a queue before it, it does not wait for what we make of these.
  if (up_.unread_bytes() > 4 * sizeof(layout::BareFrame) || instance_->unstarted > 64)
    leave_alone(Duration{16 * instance_->unstarted});

  group_->begin_results(*instance_);
  for (;;) {
    up_.pop_bytes(group_->on_bare_frames(*instance_, up_.peek_as<layout::BareFrame>()) *
                  sizeof(layout::BareFrame));
    const auto frame = up_.peek();
    if (!frame) break;
    if (!read(*frame)) {
      close_for_breach("a result that fits no delivery");
      break;
    }
    up_.pop(*frame);
  }
  group_->end_results(*instance_);
  if (up_.damaged()) close_for_breach("a frame of an impossible size");
  if (hung_up_) close(0, {});
  if (recalling && !closed_) group_->finish_recall(*instance_);
  worked_ = true;
  return true;
}

bool InstanceLink::read(const layout::Frame& frame) {
  const auto kind = static_cast<layout::InstanceFrame>(frame.kind);
  const auto report = [&](const layout::Attempt& attempt, std::int64_t time_ns, std::size_t fixed_bytes) {
    const std::string reason{as_text(frame.body.subspan(fixed_bytes)).substr(0, kMaxReasonBytes)};
    return group_->on_report(*instance_, {kind, attempt, Duration{time_ns}, reason});
  };
  const auto plain = frame.fixed<layout::Attempt>();
  const auto timed = frame.fixed<layout::TimedAttempt>();
  switch (kind) {
    case layout::kStart:
    case layout::kAck:
      // A reply is only ever copied, so it does no harm if it changes meanwhile.
      return plain &&
             group_->on_report(*instance_, {kind, *plain, {}, as_text(frame.body.subspan(sizeof *plain))});
    case layout::kHandBack:
    case layout::kFatal:
      return plain && report(*plain, 0, sizeof *plain);
    case layout::kRetry:
    case layout::kExtend:
      return timed && report(timed->attempt, timed->time_ns, sizeof *timed);
    case layout::kRunning:
      return true;
    case layout::kLeaving:
      group_->end_results(*instance_);
      group_->on_leaving(*instance_);
      return true;
    default:
      return false;
  }
}

void InstanceLink::retire() {
  // A client that was dropped may well be alive: it must start nothing more, and see what it runs as
  // superseded.
  revoke();
  mark_evicted();
  if (instance_ != nullptr) group_->remove(*std::exchange(instance_, nullptr));
}

std::byte* InstanceLink::claim(layout::InstanceFrame kind, std::size_t body_bytes) {
  activate();
  worked_ = true;
  std::byte* body = staging_.claim(kind, body_bytes);
  if (body != nullptr) [[likely]]
    return body;
  // Looked at before the last try, or room that came in between would never be noticed.
  const std::uint64_t released = down_.released();
  body = staging_.claim(kind, body_bytes);
  if (body == nullptr) full_at_ = released;
  return body;
}

bool InstanceLink::can_carry(MessageView message) const {
  return ever_fits(sizeof(layout::DeliverFrame) + message.bytes().size());
}

bool InstanceLink::announce_dead_letter(MessageView message, std::uint32_t attempts,
                                        std::string_view reason) {
  const layout::DeadLetterFrame frame{attempts};
  const std::size_t body_bytes = sizeof frame + message.size() + reason.size();
  if (!ever_fits(body_bytes)) return true;  // Or no later one would be announced.
  std::byte* body = claim(layout::kDeadLetter, body_bytes);
  if (body == nullptr) return false;
  std::memcpy(body, &frame, sizeof frame);
  std::ranges::copy(as_byte_view(reason), std::ranges::copy(message.bytes(), body + sizeof frame).out);
  return true;
}

std::uint32_t InstanceLink::revoke() {
  activate();
  worked_ = true;  // The next turn finishes the recall, so the kernel must not sleep yet.
  news_for_all_ = true;
  return shared(header_.epoch).fetch_add(1) + 1;  // order[start]
}

void InstanceLink::set_concurrency(std::uint32_t concurrency) {
  activate();
  news_for_all_ = true;
  shared(header_.concurrency).store(concurrency);
}

void InstanceLink::mark_superseded(std::uint16_t ticket, std::uint32_t serial) {
  auto& board = layout::ChannelShape::board<layout::SupersededBoard>(memory_);
  shared(board.serials[ticket]).store(serial, std::memory_order_release);
}

void InstanceLink::mark_evicted() {
  activate();
  news_for_all_ = true;
  shared(header_.evictions).fetch_add(1);
}

std::uint32_t InstanceLink::heartbeats() const {
  return shared(header_.heartbeats).load(std::memory_order_relaxed);
}

void InstanceLink::dismiss(std::uint32_t code, std::string reason) {
  instance_ = nullptr;
  group_ = nullptr;
  close(code, std::move(reason));
}

}  // namespace tuowei2::supervisor
