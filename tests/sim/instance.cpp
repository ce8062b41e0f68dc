#include "sim/instance.hpp"

#include <algorithm>

namespace tuowei2::sim {

Instance::Instance(World& world, Registration registration)
    : Client{world, std::move(registration)}, group_{world.number_of(registration_->group)} {
  const Limits own = overlay({.concurrency = 1}, registration_->limits);
  world.trace("process {} is instance {}: concurrency {}, rate {}, burst {}", process(),
              registration_->instance, *own.concurrency, own.rate.value_or(kNoRateLimit),
              own.burst.value_or(0));
  registration_->limits = world.record_limits(checker::Limit::Scope::kInstance, process(), own);
  if (const auto set = world.overrides.find(registration_->instance); set != world.overrides.end()) {
    world.record_limits(checker::Limit::Scope::kInstance, process(), set->second);
  }
}

void Instance::on_attached(const client::ChannelMemory& memory, const control::Attached& answer) {
  if (inbox_) {
    inbox_->resume(answer.max_payload_bytes);
  } else {
    inbox_.emplace(memory);
    world_.count("instances joined");
  }
  renew_lease();
  publish();
}

void Instance::renew_lease() {
  next_beat_ = world_.now + registration_->heartbeat_interval;
  if (wire.supervisor_hung_up) return;
  if (std::exchange(lease_end_, world_.now + eviction_period(*registration_)) <= world_.now) wake_self();
}

void Instance::on_hang_up() {
  inbox_->suspend();
  next_beat_ = kNever;
  // Its group may be made anew, with no memory of the order so far.
  if (registration_->temporary) leave();
  publish();
  wake_self();
}

void Instance::leave() {
  world_.trace("process {} leaves", process());
  is_leaving_ = true;
  wake_self();
}

void Instance::before_death() {
  for (const Handler& handler : handlers_) {
    if (group_ && inbox_->superseded(handler.job)) world_.record(checker::Superseded{handler.run});
  }
}

void Instance::on_stop() {
  was_stopped_ = true;
  if (!group_) return;
  for (auto& [subject, attempts] : world_.attempts)
    attempts.may_be_evicted |= attempts.last_process == process();
}

Instant Instance::next_timer() const {
  Instant next = next_beat_;
  for (const Handler& handler : handlers_) next = std::min({next, handler.ends_at, handler.extends_at});
  return next;
}

void Instance::work(bool was_woken) {
  // To be stopped this late across a restart is the same as being stopped on a handler's first instruction.
  if (std::exchange(is_about_to_start_, false) && (world_.now < lease_end_ || !wire.supervisor_hung_up))
    return start();
  // Unlike the library's, this tick does not look for work: that would hide a lost wake-up.
  if (next_beat_ <= world_.now) {
    renew_lease();
    inbox_->beat();
    return notice_eviction();
  }
  for (auto handler = handlers_.begin(); handler != handlers_.end(); ++handler) {
    if (handler->extends_at <= world_.now) {
      handler->extends_at = kNever;
      world_.count("handlers that extended");
      inbox_->extend(handler->job.attempt, world_.chance.up_to(std::chrono::milliseconds{300}));
    } else if (handler->ends_at > world_.now) {
      continue;
    } else if (!world_.is_draining && world_.chance.happens(world_.plan.poisonous)) {
      world_.count("handlers that killed their process");
      return kill();
    } else {
      end(*handler);
      handlers_.erase(handler);
    }
    return look();
  }
  if (was_woken) look();
}

void Instance::notice_eviction() {
  if (!inbox_->take_eviction()) return;
  world_.require(was_stopped_ || !group_, "process {} was evicted, though it was never silent", process());
  world_.count("instances evicted");
  inbox_->beat();
  signal_supervisor();
}

void Instance::look() {
  if (is_leaving_) inbox_->leave();
  notice_eviction();
  const client::Next next = inbox_->look();
  world_.require(!inbox_->damaged(), "process {} finds its deliveries damaged", process());
  wake_self();
  if (next == client::Next::kDeadLetter) {
    client::Job letter;
    inbox_->take_dead_letter(letter);
    world_.count("dead-letter callbacks");
    if (group_) world_.record(checker::DeadLetter{check_message(letter), letter.view().id(), *group_});
  } else if (next != client::Next::kNothing && world_.now < lease_end_ && !must_wait_for_gate(next)) {
    // Other processes can move between the look and the start.
    is_about_to_start_ = world_.chance.happens(0.3);
    if (!is_about_to_start_) return start();
    if (!world_.is_draining && world_.chance.happens(0.002))
      stop_for(world_.chance.up_to(std::chrono::milliseconds{400}));
    return;
  }
  publish();
  if (next == client::Next::kDeadLetter) return;
  if (!is_leaving_ || !handlers_.empty()) {
    wait_for(layout::kOnBell | (inbox_->needs_room() ? layout::kForRelease : 0U));
  } else if (inbox_->suspended() ? inbox_->results_stored() : inbox_->all_released()) {
    world_.count("instances left");
    world_.record(checker::Closed{process()});
    hang_up();
  } else {
    wait_for(layout::kOnBell | layout::kForRelease);
  }
}

bool Instance::must_wait_for_gate(client::Next next) const {
  return std::ranges::any_of(handlers_, [&](const Handler& handler) {
    return next == client::Next::kAloneDelivery || (handler.job.flags & layout::kAlone) != 0;
  });
}

void Instance::start() {
  Chance& chance = world_.chance;
  Handler& handler = handlers_.emplace_back();
  const bool starts =
      inbox_->start(handler.job, chance.one_of({client::Reading::kInPlace, client::Reading::kCopy}));
  publish();
  if (!starts) {
    world_.trace("process {} hands back id {}", process(), handler.job.attempt.id);
    world_.count("starts handed back");
    return handlers_.pop_back();
  }
  witness_start(handler);
  const bool is_slow = !world_.is_draining && chance.happens(world_.plan.slow);
  const Duration time = chance.up_to(is_slow ? std::chrono::milliseconds{400} : world_.plan.handler_time);
  handler.ends_at = world_.now + time;
  if (chance.happens(is_slow ? 0.3 : 0.01)) handler.extends_at = world_.now + chance.up_to(time);
}

void Instance::witness_start(Handler& handler) {
  const client::Job& job = handler.job;
  const MessageId id = job.view().id();
  handler.message = check_message(job);
  handler.run = ++world_.runs;
  world_.trace("process {} starts message {} (id {}, key '{}', group {}) with retry count {}, flags {}",
               process(), handler.message, id, job.view().key(), registration_->group, job.retry_count,
               job.flags);
  world_.require((events_of(registration_->patterns) >> world_.sent[handler.message].event & 1) != 0,
                 "process {} got message {}, for which it declared no pattern", process(), handler.message);
  world_.check_dedup(handler.message, id);
  if ((job.flags & layout::kAlone) != 0) world_.count("handlers that ran alone");
  if (!group_) return;

  world_.require((world_.paused & checker::only(*group_)) == 0, "message {} starts in a paused group",
                 handler.message);
  Attempts& attempts = world_.attempts[{*group_, id}];
  world_.require(job.retry_count <= attempts.count, "message {} has a retry count of {} after {} starts",
                 handler.message, job.retry_count, attempts.count);
  attempts = {attempts.count + 1, attempts.was_fatal, handler.message, handler.run,
              process(),          world_.now,         was_stopped_};
  world_.record(
      checker::Started{handler.run, handler.message, id, *group_, process(), process(), job.retry_count});
}

checker::Message Instance::check_message(const client::Job& job) const {
  const MessageView view = job.view();
  const checker::Message message = message_in(view.payload());
  world_.require(message != 0 && message < world_.sent.size(), "id {} has a payload that nobody sent",
                 view.id());
  const SentMessage& sent = world_.sent[message];
  world_.require(view.payload().size() == sent.payload_bytes && view.event() == kEvents[sent.event] &&
                     (view.key() == sent.key || world_.plan.plant == Plant::kChangedKey),
                 "message {} has changed on its way", message);
  return message;
}

void Instance::end(Handler& handler) {
  Chance& chance = world_.chance;
  const Plan& plan = world_.plan;
  world_.require(check_message(handler.job) == handler.message,
                 "message {} was overwritten under its handler", handler.message);
  client::Verdict verdict;
  checker::Result result = checker::Result::kAck;
  std::string reply;
  if (handler.job.retry_count < 5 && chance.happens(plan.retries)) {
    result = checker::Result::kRetry;
    verdict = {TUOWEI2_RETRY, "busy", chance.one_of({Duration{-1}, chance.up_to(plan.length / 8)})};
  } else if (chance.happens(plan.fatal)) {
    result = checker::Result::kFatal;
    verdict = {TUOWEI2_FATAL, "malformed"};
  } else if (chance.happens(0.3)) {
    const bool spills = chance.happens(plan.spilled);
    reply = make_payload(handler.message,
                         spills ? plan.settings.max_payload_bytes : chance.below(plan.payload_bytes));
    verdict.text = reply;
  }
  constexpr std::array kByResult{"handlers that acked", "handlers that retried", "handlers that were fatal"};
  const char* outcome = kByResult[static_cast<std::size_t>(result)];
  const bool is_superseded = inbox_->superseded(handler.job);
  world_.trace("process {} ends message {}: one of the {}{}", process(), handler.message, outcome,
               is_superseded ? ", superseded" : "");
  world_.count(outcome);
  if (group_) {
    if (is_superseded) world_.record(checker::Superseded{handler.run});
    world_.record(checker::Ended{handler.run, result});
    world_.attempts[{*group_, handler.job.attempt.id}].was_fatal |= result == checker::Result::kFatal;
  }
  inbox_->let_go(handler.job);
  inbox_->finish(handler.job.attempt, verdict);
  // The library publishes a result with the next start, or before it waits.
  if (chance.happens(0.5)) publish();
}

void Instance::publish() {
  if (inbox_->publish()) signal_supervisor();
}

}  // namespace tuowei2::sim
