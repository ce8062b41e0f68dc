// How the supervisor and its disk fail, and what is learned from its log.
#include <algorithm>

#include "sim/supervisor.hpp"

namespace tuowei2::sim {

using namespace std::chrono_literals;

void Supervisor::suffer(Fault fault) {
  Chance& chance = world_.chance;
  const auto spoil_disk = [&](std::string_view exercise) {
    world_.trace("one of the {}", exercise);
    world_.count(exercise);
    mend_disk_at_ = world_.now + chance.up_to(world_.plan.length);
  };
  switch (fault) {
    case Fault::kCrash:
      if (kernel_) crash("crashes between turns");
      break;
    case Fault::kCrashInsideTurn:
      points_to_crash_ = chance.from_to(1, 20);
      break;
    case Fault::kCrashAtDiskStep:
      disk_.crash_after(chance.from_to(1, 12));
      break;
    case Fault::kCrashBeforeAnswer:
      if (kernel_ && chance.happens(0.7)) crash("crashes between turns");
      [[fallthrough]];
    case Fault::kCrashBeforeRelease:
      lurking_ = fault;
      break;
    case Fault::kRestart:
      if (!kernel_) break;
      guard([&] {
        kernel_->set_time(clock());
        kernel_->shut_down();
        throw Crash{"clean restarts"};
      });
      break;
    case Fault::kStallSupervisor:
      if (!kernel_ || stalled_until_ > world_.now) break;
      world_.trace("the supervisor is stopped");
      world_.count("supervisor stalls");
      stalled_until_ = world_.now + chance.up_to(300ms);
      time_stalled_ += stalled_until_ - world_.now;
      break;
    case Fault::kCutPower:
      crash("power cuts");
      disk_.cut_power();
      break;
    case Fault::kFillDisk:
      spoil_disk("disks filled");
      disk_.set_capacity(disk_.used_bytes() + chance.one_of({0, 0, 20'000}));
      disk_is_bad_ = true;
      break;
    case Fault::kStallDisk:
      spoil_disk("disks stalled");
      disk_.faults().delay = 1;
      break;
    default:
      spoil_disk("disks failing");
      disk_.faults().failed_sync = chance.one_of({0.1, 0.5});
      disk_.faults().failed_write = chance.one_of({0.0, 0.2});
      disk_is_bad_ = true;
  }
}

void Supervisor::heal() {
  lurking_.reset();
  points_to_crash_ = 0;
  disk_.crash_after(0);
  mend_disk();
}

void Supervisor::mend_disk() {
  world_.trace("the disk is well");
  mend_disk_at_ = kNever;
  disk_is_bad_ = false;
  disk_.faults() = {.delay = world_.plan.disk_delay};
  disk_.set_capacity(std::uint64_t{1} << 40);
  if (disk_.has_pending()) disk_due_ = world_.now;
}

void Supervisor::guard(const std::function<void()>& action) {
  const auto give_up = [&](const Error& error) {
    world_.require(disk_is_bad_ && error.code() == TUOWEI2_SYSTEM, "the supervisor stopped: {}",
                   error.what());
    world_.trace("the supervisor stops: {}", error.what());
    crash("exits over a bad disk");
    starts_at_ += world_.plan.length / 8;
  };
  try {
    action();
  } catch (const Crash& crashed) {
    crash(kernel_ ? crashed.exercise : "crashes in recovery");
  } catch (const journal::SimulatedCrash&) {
    crash(kernel_ ? "crashes at a disk step" : "crashes in recovery");
  } catch (const supervisor::JournalFailure& failure) {
    give_up(failure.error);
  } catch (const Error& error) {
    give_up(error);
  }
}

void Supervisor::crash(std::string_view exercise) {
  world_.trace("the supervisor ends: one of the {}", exercise);
  world_.count(exercise);
  world_.record(checker::SupervisorKilled{});
  kernel_.reset();
  disk_.crash_process();
  for (const auto& socket : sockets_) socket->wire.supervisor_hung_up |= socket->is_open;
  sockets_.clear();
  for (const auto& client : clients_) {
    client->wire.is_listening = false;
    if (std::exchange(client->wire.request, std::nullopt)) client->wire.supervisor_hung_up = true;
  }
  if (std::exchange(answer_, std::nullopt)) command_ = Command::kInDoubt;
  asleep_until_.reset();
  lurking_.reset();
  clients_are_frozen_ = false;
  turns_awake_ = points_to_crash_ = 0;
  // The next one's clock must not run behind: a stall that was cut short has been left out already.
  starts_at_ = std::max(stalled_until_, world_.now + world_.chance.up_to(world_.chance.one_of({1ms, 30ms})));
  if (!world_.is_draining && world_.chance.happens(0.15)) disk_.crash_after(world_.chance.from_to(1, 8));
}

/// No call leaves the kernel between a commit and the stores that tell the clients, so those are undone.
void Supervisor::crash_before_release() {
  std::vector<std::pair<layout::ChannelHeader*, layout::ChannelHeader>> before;
  for (const auto& socket : sockets_) {
    layout::ChannelHeader& header = layout::ChannelShape::header(socket->memory);
    if (socket->is_open) before.emplace_back(&header, header);
  }
  clients_are_frozen_ = true;
  kernel_->take_turn();
  clients_are_frozen_ = false;
  bool has_undone = false;
  for (const auto& [header, old] : before) {
    if (header->up.released_bytes == old.up.released_bytes || world_.chance.happens(0.3)) continue;
    has_undone = true;
    header->up.released_bytes = old.up.released_bytes;
    header->confirmed_bytes = old.confirmed_bytes;
    if (world_.chance.happens(0.7)) header->down.written_bytes = old.down.written_bytes;
  }
  if (has_undone) throw Crash{"crashes before a release"};
}

/// A point inside the kernel at which it may die, or a client may move.
void Supervisor::interrupt() {
  if (points_to_crash_ == 1) throw Crash{"crashes inside a turn"};
  if (points_to_crash_ != 0) --points_to_crash_;
  while (!clients_are_frozen_ && !clients_.empty() && world_.chance.happens(world_.plan.interleaving)) {
    Client& client = *clients_[world_.chance.below(clients_.size())];
    if (client.due() > world_.now) continue;
    world_.now += world_.chance.up_to(world_.plan.step_time);
    world_.count("client steps inside a turn");
    client.step();
  }
}

void Supervisor::note(const core::Note& note) {
  using core::Step;
  constexpr std::array kSteps{"received",  "routed",     "delivered", "acked",   "retry",
                              "timeout",   "superseded", "dead",      "dropped", "unrouted",
                              "unmatched", "lost",       "refused"};
  world_.trace("    log: {} id {} {} {} {}", kSteps.at(static_cast<std::size_t>(note.step)), note.id,
               note.group, note.instance, note.detail);
  world_.require(note.step != Step::kLost && note.step != Step::kRefused, "id {}: {}", note.id, note.detail);
  if (note.step == Step::kTimeout) world_.count("handlers that timed out");
  if (note.step == Step::kDropped) world_.count("messages dropped");
  if (note.step == Step::kUnrouted) world_.count("messages unrouted");
  if (note.step == Step::kUnmatched) world_.count("messages that waited for a pattern");

  const auto group = note.step == Step::kSuperseded || note.step == Step::kDead ? world_.number_of(note.group)
                                                                                : std::nullopt;
  if (group) {
    const Attempts& attempts = world_.attempts[{*group, note.id}];
    if (note.step == Step::kSuperseded) {
      // A handler that returns at this very moment cannot see it. The log is believed only if it has cause.
      world_.require(attempts.count != 0 && (attempts.may_be_evicted || world_.now - attempts.last_started >=
                                                                            3 * settings_.heartbeat_interval),
                     "id {} was superseded without cause", note.id);
      world_.count("handlers superseded");
      world_.record(checker::Superseded{attempts.last});
    } else {
      world_.require(attempts.was_fatal || attempts.count > *settings_.group_defaults.max_retry,
                     "id {} is a dead letter after only {} starts", note.id, attempts.count);
      world_.count("dead letters");
      world_.logged_deaths.push_back({attempts.message, note.id, *group});
      // A temporary group may go before its dead letters are listed.
      if (*group >= settings_.groups.size()) world_.record(world_.logged_deaths.back());
    }
  }
  interrupt();
}

void Supervisor::inform(const std::string& line) {
  world_.trace("    log: {}", line);
  interrupt();
}

void Supervisor::warn(const std::string& line) { inform(line); }

}  // namespace tuowei2::sim
