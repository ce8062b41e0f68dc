#include "client/direct/stream.hpp"

#include "client/c_text.hpp"

namespace tuowei2::client::direct {

Stream::Stream(std::shared_ptr<Peer> publisher, layout::DirectDesk& desk, const std::atomic<bool>& closed)
    : publisher_{std::move(publisher)},
      ring_{*reinterpret_cast<const layout::DirectRingHeader*>(publisher_->memory.data())},
      data_{publisher_->memory.data() + layout::kDirectDataOffset},
      capacity_{publisher_->end.ring_bytes},
      skips_{desk.skips != 0},
      closed_{closed},
      copy_{skips_ ? std::make_unique_for_overwrite<std::byte[]>(capacity_) : nullptr},
      cursor_{take_entry(desk)},
      publisher_sleeps_{&ring_.sleeps, 0},
      source_{publisher_->end.id, bytes_of(publisher_->end.event), bytes_of(publisher_->end.name)} {
  cursor_ = {.publisher = publisher_->end.id};
  layout::shared(cursor_.pair).store(publisher_->pair, std::memory_order_release);  // order[entry-filled]
}

Stream::~Stream() {
  publisher_->hang_up();
  layout::shared(cursor_.pair).store(0, std::memory_order_release);
}

bool Stream::take_seat() {
  const layout::DirectSeat* seat = layout::find_entry(ring_, publisher_->pair);
  if (seat == nullptr) return false;
  position_ = layout::shared(seat->start_bytes).load(std::memory_order_relaxed);
  sequence_ = layout::shared(seat->start_sequence).load(std::memory_order_relaxed);
  seated_ = true;
  release();
  return true;
}

layout::DirectRun Stream::run_at(const std::byte* start, std::size_t bytes, std::size_t max) {
  run_start_ = start;
  run_has_frame_ = bytes != 0;
  // Short runs release room in good time, and give other publishers their turn.
  bytes = std::min(bytes, layout::direct_step(capacity_));
  return {start,
          start + bytes,
          sequence_,
          sequence_ + std::min(max, bytes),
          layout::max_direct_payload(capacity_),
          &closed_};
}

layout::DirectRun Stream::begin_run(std::size_t max) {
  return skips_ ? copy_run(max) : run_at(at(position_), capacity_, max);
}

layout::DirectRun Stream::copy_run(std::size_t max) {
  if (is_lapped(position_)) skip_to_newest();
  const bool has_header = header_at(position_).size_bytes != 0;
  layout::DirectRun in_ring = run_at(at(position_), capacity_, max);
  in_ring.read([](std::span<const std::byte>, std::uint64_t) {});
  const auto bytes = static_cast<std::size_t>(in_ring.next - run_start_);
  std::memcpy(copy_.get(), run_start_, bytes);
  if (is_lapped(position_)) return run_at(copy_.get(), 0, 0);
  damaged_ = damaged_ || (has_header && bytes == 0);
  return run_at(copy_.get(), bytes, max);
}

void Stream::skip_to_newest() {
  const std::uint64_t newest = layout::shared(ring_.newest_bytes).load(std::memory_order_acquire);
  const std::uint32_t low_half = header_at(newest).kind;
  const std::uint64_t sequence =
      layout::sequence_near(layout::shared(ring_.sent).load(std::memory_order_relaxed), low_half);
  if (is_lapped(newest)) return;
  if (newest < position_ || sequence < sequence_) {
    damaged_ = true;
    return;
  }
  missed_ += sequence - sequence_;
  layout::shared(cursor_.missed).store(cursor_.missed + sequence - sequence_, std::memory_order_relaxed);
  position_ = newest;
  sequence_ = sequence;
}

std::size_t Stream::end_run(const layout::DirectRun& run) {
  reach_bytes_ = std::clamp<std::ptrdiff_t>(run.next - run_start_ - 1, 0, layout::kCacheLineBytes);
  const std::size_t count = run.sequence - sequence_;
  position_ += static_cast<std::size_t>(run.next - run_start_);
  sequence_ = run.sequence;
  if (count != 0) missed_ = 0;
  damaged_ = damaged_ || (count == 0 && run_has_frame_);
  return count;
}

void Stream::release() {
  layout::shared(cursor_.next_sequence).store(sequence_, std::memory_order_relaxed);
  layout::shared(cursor_.released_bytes).store(position_, std::memory_order_release);  // order[frame-read]
  std::atomic_signal_fence(std::memory_order_seq_cst);                                 // order[nap]
  if (!skips_ && publisher_sleeps_.take_new_sleep()) publisher_->ring();
}

tuowei2_direct_notice Stream::last_notice() const {
  if (damaged_) return {&source_, missed_, TUOWEI2_DIRECT_DAMAGED};
  const std::uint64_t after_last = layout::shared(ring_.sent).load() + 1;
  const std::uint64_t unread = skips_ && after_last > sequence_ ? after_last - sequence_ : 0;
  const bool closed = layout::shared(ring_.closed).load() != 0;
  return {&source_, missed_ + unread, closed ? TUOWEI2_DIRECT_LEFT : TUOWEI2_DIRECT_DIED};
}

}  // namespace tuowei2::client::direct
