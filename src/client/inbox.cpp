#include "client/inbox.hpp"

#include <limits>

namespace tuowei2::client {
namespace {

constexpr std::size_t kMaxParkedBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxSpareBufferBytes = 4096;

const layout::DeliverFrame& delivery_in(ByteView body) {
  return *reinterpret_cast<const layout::DeliverFrame*>(body.data());
}

bool holds_message_after(ByteView body, std::size_t fixed_bytes) {
  return body.size() >= fixed_bytes && MessageView::fits(body.subspan(fixed_bytes));
}

}  // namespace

Inbox::Inbox(const ChannelMemory& memory, std::uint64_t stop_after)
    : end_{layout::ChannelKind::kInstance, memory},
      board_{layout::ChannelShape::board<layout::SupersededBoard>(memory.base)},
      channel_payload_bytes_{memory.max_payload_bytes},
      max_reply_bytes_{memory.max_payload_bytes},
      starts_left_{stop_after != 0 ? stop_after : std::numeric_limits<std::uint64_t>::max()},
      evictions_{layout::shared(end_.header.evictions).load(std::memory_order_relaxed)} {}

Next Inbox::look() {
  start_needs_room_ = false;
  if (!unwritten_.empty()) [[unlikely]]
    write_unwritten();
  Next next = Next::kNothing;
  if (suspended_ || damaged_) [[unlikely]] {
    // What the next supervisor writes must wait for resume().
  } else if (leaving_) [[unlikely]] {
    skip_ring();
  } else {
    follow_epoch();
    next = ready_.empty() ? read_ring() : offer(delivery_in(parked_[tickets_[ready_.front()].parked]).flags);
  }
  if (!dead_letters_.empty()) [[unlikely]]
    return Next::kDeadLetter;
  if (next == Next::kNothing) release();
  return next;
}

[[gnu::flatten]] Next Inbox::read_ring() {
  while (const auto frame = end_.peek()) {
    if (frame->kind != layout::kDeliver) [[unlikely]] {
      keep_dead_letter(*frame);
    } else if (running_ >= concurrency() || parked_bytes_ > kMaxParkedBytes) {
      break;
    } else if (admit(*frame)) {
      // Field by field: a wide copy of narrow stores would wait until every earlier store has landed.
      head_.body = {frame->body.data(), frame->body.size()};
      head_.end = frame->end;
      return offer(delivery_in(frame->body).flags);
    }
    if (damaged_) break;
    end_.pop(*frame);
  }
  return Next::kNothing;
}

/// True if its key is free. Otherwise it has been parked or discarded.
[[gnu::always_inline]] inline bool Inbox::admit(const layout::Frame& frame) {
  if (!holds_message_after(frame.body, sizeof(layout::DeliverFrame))) [[unlikely]] {
    damaged_ = true;
    return false;
  }
  const layout::DeliverFrame delivery = delivery_in(frame.body);
  const bool follows = delivery.after != layout::kNoTicket;
  const std::size_t highest = std::max(delivery.ticket, follows ? delivery.after : std::uint16_t{0});
  if (highest >= tickets_.size()) [[unlikely]] {
    damaged_ = highest >= layout::kMaxTickets;
    if (damaged_) return false;
    tickets_.resize(highest + 1);
  }
  if (delivery.epoch != epoch_) [[unlikely]]
    follow_epoch();

  Ticket& ticket = tickets_[delivery.ticket];
  if (ticket.state >= State::kQueued) [[unlikely]] {
    damaged_ = delivery.epoch == epoch_;
    return false;
  }
  const State before = follows ? tickets_[delivery.after].state : State::kAcked;
  if (delivery.epoch != epoch_ || before == State::kFailed) [[unlikely]] {
    ticket.state = State::kFailed;
    return false;
  }
  if (before != State::kAcked) park(frame, tickets_[delivery.after]);
  return before == State::kAcked;
}

Next Inbox::offer(std::uint32_t flags) {
  if (running_ >= concurrency()) return Next::kNothing;
  // Its start, its hand-back, and its own share of the reserve.
  start_needs_room_ = !unwritten_.empty() || !end_.up.has_room(reserved_bytes() + 3 * kAttemptFrameBytes);
  if (start_needs_room_) [[unlikely]]
    return Next::kNothing;
  return (flags & layout::kAlone) != 0 ? Next::kAloneDelivery : Next::kDelivery;
}

bool Inbox::start(Job& job, Reading reading) {
  ByteView body{head_.body.data(), head_.body.size()};
  if (!ready_.empty()) {
    unpark(tickets_[ready_.front()], job.copy);
    ready_.pop_front();
    body = job.copy;
  } else {
    job.in_place = reading == Reading::kInPlace && !held_from_;
    if (job.in_place) {
      held_from_ = end_.down.position();
    } else {
      job.copy.assign(body.begin(), body.end());
      body = job.copy;
    }
    end_.pop(head_);
    end_.down.prefetch<1024>(body.size());
  }
  const layout::DeliverFrame delivery = delivery_in(body);
  job.message = body.data() + sizeof delivery;
  const layout::Attempt attempt{job.view().id(), delivery.serial, delivery.ticket,
                                static_cast<std::uint16_t>(delivery.retry_count)};
  job.attempt = attempt;
  job.retry_count = delivery.retry_count;
  job.flags = delivery.flags;
  job.evictions = layout::shared(end_.header.evictions).load(std::memory_order_acquire);

  Ticket& ticket = tickets_[delivery.ticket];
  ticket.attempt = attempt;
  ticket.evictions = job.evictions;
  ticket.state = State::kRunning;
  ++running_;
  end_.up.put(layout::kStart, attempt);
  end_.up.prefetch_line<512>();
  end_.publish(std::memory_order_seq_cst);

  // order[start]
  if (layout::shared(end_.header.epoch).load(std::memory_order_seq_cst) != delivery.epoch) [[unlikely]] {
    let_go(job);
    write(layout::kHandBack, {attempt});
    return false;
  }
  if (--starts_left_ == 0) [[unlikely]]
    leave();
  return true;
}

void Inbox::park(const layout::Frame& frame, Ticket& predecessor) {
  damaged_ = predecessor.successor != layout::kNoTicket;
  if (damaged_) return;
  if (free_parked_.empty()) {
    free_parked_.push_back(static_cast<std::uint16_t>(parked_.size()));
    parked_.emplace_back();
  }
  predecessor.successor = delivery_in(frame.body).ticket;
  Ticket& ticket = tickets_[predecessor.successor];
  ticket.state = State::kQueued;
  ticket.parked = free_parked_.back();
  free_parked_.pop_back();
  parked_[ticket.parked].assign(frame.body.begin(), frame.body.end());
  parked_bytes_ += frame.body.size();
}

void Inbox::unpark(Ticket& ticket, ByteBuffer& into) {
  ByteBuffer& place = parked_[ticket.parked];
  parked_bytes_ -= place.size();
  place.swap(into);
  if (place.capacity() > kMaxSpareBufferBytes) place = ByteBuffer{};
  free_parked_.push_back(ticket.parked);
}

void Inbox::discard_from(std::uint16_t ticket) {
  while (ticket != layout::kNoTicket) {
    ByteBuffer dropped;
    unpark(tickets_[ticket], dropped);
    tickets_[ticket].state = State::kFailed;
    ticket = std::exchange(tickets_[ticket].successor, layout::kNoTicket);
  }
}

void Inbox::drop_queued() {
  if (parked_bytes_ == 0) return;
  for (const std::uint16_t ticket : ready_) discard_from(ticket);
  ready_.clear();
  for (Ticket& ticket : tickets_) {
    if (ticket.state >= State::kRunning) discard_from(std::exchange(ticket.successor, layout::kNoTicket));
  }
}

void Inbox::follow_epoch() {
  const std::uint32_t epoch = layout::shared(end_.header.epoch).load(std::memory_order_seq_cst);
  if (epoch == epoch_) [[likely]]
    return;
  epoch_ = epoch;
  drop_queued();
}

void Inbox::keep_dead_letter(const layout::Frame& frame) {
  if (frame.kind == layout::kDeadLetter && holds_message_after(frame.body, sizeof(layout::DeadLetterFrame))) {
    dead_letters_.emplace_back(frame.body.begin(), frame.body.end());
  } else {
    damaged_ = true;
  }
}

void Inbox::take_dead_letter(Job& job) {
  job.copy = std::move(dead_letters_.front());
  dead_letters_.pop_front();
  job.retry_count = job.flags = 0;
  job.dead_attempts = reinterpret_cast<const layout::DeadLetterFrame*>(job.copy.data())->attempts;
  job.message = job.copy.data() + sizeof(layout::DeadLetterFrame);
  job.dead_reason = as_text(job.copy).substr(sizeof(layout::DeadLetterFrame) + job.view().size());
}

void Inbox::skip_ring() {
  while (const auto frame = end_.peek()) {
    if (frame->kind != layout::kDeliver) keep_dead_letter(*frame);
    end_.pop(*frame);
  }
  release();
}

}  // namespace tuowei2::client
