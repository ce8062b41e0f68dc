#include "sim/sender.hpp"

namespace tuowei2::sim {
namespace {

tuowei2_bytes borrowed(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

void Sender::on_attached(const client::ChannelMemory& memory, const control::Attached& answer) {
  if (outbox_) {
    outbox_->resume(answer.max_payload_bytes);
    std::ignore = outbox_->publish();
  } else {
    outbox_.emplace(memory, std::array<std::uint64_t, 2>{process(), process()});
    next_burst_ = world_.now;
  }
}

void Sender::work(bool was_woken) {
  Chance& chance = world_.chance;
  const Plan& plan = world_.plan;
  if (next_burst_ <= world_.now) {
    sends_left_ += chance.from_to(1, plan.burst_length);
    next_burst_ = --bursts_left_ == 0 ? kNever : world_.now + chance.up_to(2 * plan.length / plan.bursts);
    // A thread that waits learns nothing from this timer.
    if (!was_woken && (is_flushing_ || !unsent_.empty())) return;
  }
  if (world_.is_draining) {
    sends_left_ = 0;
    next_burst_ = kNever;
  }
  if (give_up_at_ <= world_.now) {
    world_.count("sends that timed out");
    world_.record(checker::Refused{unsent_.front().message});
    unsent_.clear();
    give_up_at_ = kNever;
  }

  outbox_->collect();
  world_.require(!outbox_->damaged(), "sender {} finds its receipts damaged", process());
  world_.require(outbox_->receipts().refusals().count == 0, "sender {} had a good message refused",
                 process());
  std::erase_if(unanswered_, [&](const Send& send) {
    if (send.tracked.done) conclude(send);
    return send.tracked.done;
  });
  if (is_flushing_ && outbox_->has_stored(outbox_->position())) {
    world_.trace("sender {} has flushed", process());
    world_.count("flushes");
    world_.record(checker::Flushed{process()});
    is_flushing_ = false;
    has_flushed_ = true;
  }
  for (auto batch = chance.one_of({1, 3, 64}); batch > 0 && !is_flushing_; --batch) {
    if (unsent_.empty() && sends_left_ == 0) break;
    if (unsent_.empty()) begin_send();
    try_to_put();
    if (!unsent_.empty()) break;
    is_flushing_ = sends_left_ == 0 && chance.happens(0.1);
  }
  if (outbox_->publish()) signal_supervisor();

  const bool has_sent_all = unsent_.empty() && sends_left_ == 0 && next_burst_ == kNever;
  if (has_sent_all && !has_flushed_ && !is_flushing_) {
    is_flushing_ = true;
    wake_self();
  } else if (is_flushing_ || !unsent_.empty() || (sends_left_ == 0 && !unanswered_.empty())) {
    wait_for(layout::kOnBell | layout::kForRelease);
  } else if (has_sent_all) {
    --world_.senders_open;
    hang_up();
  } else if (sends_left_ == 0) {
    sleep_until_timer();
  } else {
    wake_self();
  }
}

void Sender::begin_send() {
  Chance& chance = world_.chance;
  const Plan& plan = world_.plan;
  --sends_left_;
  const std::uint64_t key = chance.happens(plan.keyless) ? checker::kNoKey : chance.from_to(1, plan.keys);
  SentMessage sent{.event = chance.below(kEvents.size()),
                   .key = key == checker::kNoKey ? "" : "k" + std::to_string(key),
                   .payload_bytes = chance.from_to(8, plan.payload_bytes)};
  if (chance.happens(plan.spilled))
    sent.payload_bytes = chance.from_to(65'400, plan.settings.max_payload_bytes);
  if (chance.happens(plan.deduplicated)) sent.dedup_id = "d" + std::to_string(chance.below(6));

  Send& send = unsent_.emplace_back();
  send.message = world_.sent.size();
  // Only a receipt tells a duplicate from the first.
  send.tracked.level = chance.happens(plan.tracked) || !sent.dedup_id.empty()
                           ? chance.one_of({TUOWEI2_STORED, TUOWEI2_DURABLE, TUOWEI2_HANDLED})
                           : TUOWEI2_ACCEPTED;

  checker::SendBegun begun{send.message, process(), process(), key, 0, 0};
  for (checker::Group group = 0; group < kMostGroups; ++group) {
    const auto& configured = plan.settings.groups;
    const bool is_temporary = group >= configured.size();
    if (!is_temporary && (events_of(configured[group].patterns) >> sent.event & 1) == 0) continue;
    const bool may_miss = is_temporary || configured[group].settings.overflow == Overflow::kDrop;
    (may_miss ? begun.optional_targets : begun.targets) |= checker::only(group);
  }
  world_.trace("sender {} sends message {}: {}, key {}, dedup id '{}', level {}, {} bytes", process(),
               send.message, kEvents[sent.event], key, sent.dedup_id, +send.tracked.level,
               sent.payload_bytes);
  world_.record(begun);
  world_.sent.push_back(std::move(sent));
}

void Sender::try_to_put() {
  Send& send = unsent_.front();
  const SentMessage& sent = world_.sent[send.message];
  const std::string payload = make_payload(send.message, sent.payload_bytes);
  const tuowei2_message message{.size = sizeof message,
                                .event = borrowed(kEvents[sent.event]),
                                .payload = borrowed(payload),
                                .key = borrowed(sent.key),
                                .dedup_id = borrowed(sent.dedup_id)};
  const bool is_tracked = send.tracked.level != TUOWEI2_ACCEPTED;
  const std::uint64_t before = outbox_->position();
  const client::Admission admission = outbox_->put(message, {}, is_tracked ? &send.tracked : nullptr);
  if (admission != client::Admission::kAccepted) {
    world_.count(admission == client::Admission::kFull ? "sends that met a full outbox"
                                                       : "sends that were blocked");
    if (give_up_at_ == kNever && world_.chance.happens(0.1))
      give_up_at_ = world_.now + world_.chance.up_to(world_.plan.length / 4);
    return;
  }
  constexpr std::array kByLevel{"sends at accepted", "sends at stored", "sends at durable",
                                "sends at handled"};
  world_.count(kByLevel[send.tracked.level]);
  if (payload.size() > layout::kMaxInlineBytes) world_.count("sends spilled");
  if (world_.plan.plant != Plant::kNone && world_.plan.tracked == 0 && world_.plan.deduplicated == 0)
    tamper(before);
  if (sent.dedup_id.empty()) world_.record(checker::Accepted{send.message});
  if (is_tracked) unanswered_.splice(unanswered_.end(), unsent_);
  unsent_.clear();
  give_up_at_ = kNever;
  has_flushed_ = false;
}

void Sender::tamper(std::uint64_t frame_position) {
  const layout::ChannelShape shape{layout::ChannelKind::kSender, world_.plan.settings.max_payload_bytes};
  auto* frame = reinterpret_cast<layout::FrameHeader*>(shape.up(wire.memory).at(frame_position));
  if (frame_position == 0 || frame->kind != layout::kSend || unsent_.front().message % 5 != 0) return;
  auto* message = reinterpret_cast<layout::MessageHeader*>(frame + 1);
  if (world_.plan.plant == Plant::kLostSend) frame->kind = layout::kAwait;
  if (world_.plan.plant == Plant::kChangedKey && message->key_bytes != 0) {
    reinterpret_cast<char*>(message + 1)[message->payload_bytes + message->event_bytes] = 'x';
  }
}

void Sender::conclude(const Send& send) {
  const client::Tracked& tracked = send.tracked;
  world_.trace("sender {} hears of message {}: id {}, duplicate {} {}", process(), send.message,
               tracked.stored.id, tracked.stored.duplicate, tracked.error);
  // Outcomes are not journaled, so a crash may lose one.
  const bool lost_an_outcome =
      tracked.code == TUOWEI2_OUTCOME_UNKNOWN && tracked.level == TUOWEI2_HANDLED && world_.supervisors > 1;
  world_.require(tracked.code == TUOWEI2_OK || lost_an_outcome, "message {} failed: {}", send.message,
                 tracked.error);
  world_.check_dedup(send.message, tracked.stored.id);
  if (tracked.stored.duplicate != 0) {
    world_.require(!world_.sent[send.message].dedup_id.empty(), "message {} is called a duplicate",
                   send.message);
    world_.count("sends answered as duplicates");
    return world_.record(checker::Refused{send.message});
  }
  for (const client::GroupAnswer& answer : tracked.answers) {
    if (answer.outcome != layout::GroupOutcome::kAcked || answer.text.empty()) continue;
    world_.require(message_in(answer.text) == send.message, "message {} got a wrong reply", send.message);
    world_.count("replies");
  }
  const auto level = static_cast<checker::Level>(tracked.level - TUOWEI2_STORED);
  world_.record(checker::Confirmed{send.message, level, tracked.stored.id});
}

}  // namespace tuowei2::sim
