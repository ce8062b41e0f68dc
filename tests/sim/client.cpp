#include "sim/client.hpp"

namespace tuowei2::sim {

Client::Client(World& world, std::optional<Registration> registration)
    : world_{world}, registration_{std::move(registration)}, process_{++world.processes} {}

Instant Client::connection_due() const {
  if (wire.answer || wire.refusal || wire.supervisor_hung_up) return kAtOnce;
  return state_ == State::kDetached && wire.is_listening ? ask_at_ : kNever;
}

Instant Client::due() const {
  if (!is_alive()) return kNever;
  if (stopped_until_) return *stopped_until_;
  if (!has_channel_) return connection_due();
  if (!is_asleep_ || (armed_ != 0 && wire.bell_has_rung)) return kAtOnce;
  return std::min(connection_due(), next_timer());
}

void Client::step() {
  ++world_.client_steps;
  if (std::exchange(stopped_until_, std::nullopt)) {
    world_.trace("process {} continues", process_);
    world_.record(checker::Continued{process_});
    return;
  }
  // Another thread follows the connection, so work may come first.
  if (connection_due() <= world_.now && !is_mid_step() && (!has_channel_ || world_.chance.happens(0.5))) {
    return follow_connection();
  }
  if (armed_ != 0 && wire.bell_has_rung) ring_own_bell();
  work(!is_asleep_);
}

void Client::follow_connection() {
  const std::size_t max_payload_bytes = world_.plan.settings.max_payload_bytes;
  if (const auto answer = std::exchange(wire.answer, std::nullopt)) {
    state_ = State::kAttached;
    has_channel_ = true;
    if (registration_) {
      registration_->patterns = answer->patterns;
      registration_->from = {};
    }
    on_attached({wire.memory, max_payload_bytes}, *answer);
    wire.is_signalled = true;
    ring_own_bell();
  } else if (wire.refusal) {
    world_.count("instances refused or dismissed");
    kill();
  } else if (std::exchange(wire.supervisor_hung_up, false)) {
    world_.trace("process {} sees the supervisor gone", process_);
    if (std::exchange(state_, State::kDetached) == State::kAttached) on_hang_up();
    ask_at_ = world_.now + world_.chance.up_to(std::chrono::milliseconds{3});
  } else {
    state_ = State::kAsking;
    wire.request = {.client = process_, .registration = registration_};
    if (has_channel_) wire.request->resume = {wire.channel, max_payload_bytes, before_resume()};
  }
}

void Client::ring_own_bell() {
  armed_ = 0;
  is_asleep_ = false;
}

void Client::wait_for(std::uint32_t reasons) {
  is_asleep_ = (reasons & ~armed_) == 0;
  if (is_asleep_) return;
  wire.bell_has_rung = false;
  layout::shared(layout::ChannelShape::header(wire.memory).client_waiting).fetch_or(reasons);
  armed_ = reasons;
}

void Client::signal_supervisor() {
  // Until it has read the answer, it has only the last supervisor's eventfd.
  if (state_ == State::kAttached && world_.plan.plant != Plant::kLostSignal) wire.is_signalled = true;
}

void Client::hang_up() {
  world_.trace("process {} closes its channel", process_);
  wire.client_hung_up = true;
}

void Client::kill() {
  if (!is_alive()) return;
  before_death();
  world_.trace("process {} dies", process_);
  world_.record(checker::Killed{process_});
  wire.client_hung_up = true;
}

void Client::stop_for(Duration time) {
  world_.trace("process {} is stopped", process_);
  world_.record(checker::Stopped{process_});
  stopped_until_ = world_.now + time;
  on_stop();
}

}  // namespace tuowei2::sim
