#include "sim/supervisor.hpp"

#include <algorithm>

namespace tuowei2::sim {

Supervisor::Supervisor(World& world, ChannelPool& pool, const std::vector<std::unique_ptr<Client>>& clients)
    : world_{world},
      pool_{pool},
      clients_{clients},
      settings_{world.plan.settings},
      disk_{world.chance.word()} {
  follows_every_message = world.plan.follows_every_message;
  for (GroupConfig& group : settings_.groups) {
    Limits& limits = group.settings.limits;
    world.trace("group {}: rate {}, burst {}, concurrency {}, holds {}", group.name,
                limits.rate.value_or(kNoRateLimit), limits.burst.value_or(0), limits.concurrency.value_or(0),
                group.settings.on_dead == OnDead::kHold);
    limits = world.record_limits(checker::Limit::Scope::kGroup, world.groups.size(), limits);
    world.groups.push_back(group.name);
  }
  mend_disk();
}

Now Supervisor::clock() const { return {world_.now - time_stalled_, world_.wall()}; }

bool Supervisor::has_news() const {
  return std::ranges::any_of(clients_, [](const auto& client) { return client->wire.request.has_value(); }) ||
         std::ranges::any_of(sockets_, [](const auto& socket) {
           return socket->is_open && !socket->has_hung_up &&
                  (socket->wire.is_signalled || socket->wire.client_hung_up);
         });
}

bool Supervisor::has_orphans() const {
  return std::ranges::any_of(
      sockets_, [](const auto& socket) { return socket->is_open && socket->wire.client_hung_up; });
}

Instant Supervisor::due() const {
  if (!kernel_) return starts_at_;
  const Instant wakes_at = asleep_until_ && !has_news() ? std::min(*asleep_until_, disk_due_) : kAtOnce;
  return std::min(mend_disk_at_, std::max(wakes_at, stalled_until_));
}

void Supervisor::step() {
  if (mend_disk_at_ <= world_.now) return mend_disk();
  if (!kernel_) return guard([&] { start(); });
  guard([&] {
    world_.now += Duration{1};  // A real clock never stands still.
    kernel_->set_time(clock());
    // While it is busy it looks at its descriptors only now and then.
    if (std::exchange(asleep_until_, std::nullopt) || world_.chance.happens(0.5)) read_news();
    take_turn();
  });
}

void Supervisor::start() {
  world_.trace("the supervisor starts");
  ++world_.supervisors;
  kernel_.emplace(
      settings_, disk_, static_cast<core::Observer&>(*this),
      [this](ChannelId channel) { return is_alive(channel); }, clock());
  for (const auto& client : clients_) client->wire.is_listening = true;
}

bool Supervisor::is_alive(ChannelId channel) {
  return std::ranges::any_of(
      clients_, [&](const auto& client) { return client->wire.channel == channel && client->is_alive(); });
}

void Supervisor::read_news() {
  std::erase_if(sockets_, [](const auto& socket) { return !socket->is_open; });
  for (const auto& socket : sockets_) {
    if (socket->has_hung_up) continue;
    if (std::exchange(socket->wire.is_signalled, false)) kernel_->activate(socket->channel);
    socket->has_hung_up = socket->wire.client_hung_up;
    if (socket->has_hung_up) kernel_->hang_up(socket->channel);
  }
  const std::size_t first = world_.chance.below(clients_.size() + 1);
  for (std::size_t place = first; place < first + clients_.size(); ++place) {
    Wire& wire = clients_[place % clients_.size()]->wire;
    if (wire.request) attach(wire);
  }
}

void Supervisor::attach(Wire& wire) {
  const control::Attach request = *wire.request;
  const auto kind = request.registration ? layout::ChannelKind::kInstance : layout::ChannelKind::kSender;
  Socket& socket = *sockets_.emplace_back(std::make_unique<Socket>(*this, wire));
  wire.request.reset();
  socket.channel = request.resume ? wire.channel : ++last_channel_;
  // Some rings begin just before their end, where a frame runs on into the overhang.
  const auto position = world_.chance.one_of<std::uint64_t>({0, (1 << 20) - 8 * world_.chance.below(64)});
  socket.memory = request.resume ? wire.memory : pool_.take(kind, position);
  world_.trace("the supervisor attaches process {}", request.client);
  try {
    const control::Attached answer =
        kernel_->attach({socket.channel, socket.memory, pool_.shape(kind), socket}, request);
    if (request.resume) world_.count("channels resumed");
    if (lurking_ == Fault::kCrashBeforeAnswer && world_.chance.happens(0.5)) {
      throw Crash{"crashes before an attach was answered"};
    }
    wire.channel = socket.channel;
    wire.memory = socket.memory;
    wire.answer = answer;
  } catch (const Error& error) {
    socket.closed(error.code(), error.what());
  }
}

void Supervisor::take_turn() {
  if (lurking_ == Fault::kCrashBeforeRelease) crash_before_release();
  bool worked = kernel_->take_turn();
  if (answer_) {
    const bool awaited_sync = answer_->durable_at.has_value();
    const bool is_complete = kernel_->is_complete(*answer_);
    worked = worked || is_complete || awaited_sync != answer_->durable_at.has_value();
    if (is_complete) {
      answer_.reset();
      command_ = Command::kDone;
    }
  }
  if (std::exchange(steps_seen_, world_.client_steps) != world_.client_steps) turns_awake_ = 0;
  world_.require(++turns_awake_ < 300, "the supervisor does not come to rest (its last turn {})",
                 worked ? "claimed to work" : "did nothing");
  const bool spins = world_.chance.happens(0.1);
  if (worked || spins || !kernel_->may_sleep()) return;

  const Instant deadline = kernel_->next_deadline();
  asleep_until_ = deadline == kNever ? kNever : deadline + time_stalled_;
  const bool disk_is_busy = disk_.has_pending() && disk_.faults().delay < 1;
  disk_due_ = disk_is_busy ? world_.now + world_.chance.up_to(world_.plan.disk_time) : kNever;
  if (*asleep_until_ <= world_.now) return;
  turns_awake_ = 0;
  world_.count("sleeps");
}

/// Timers that tick anyway would hide a missing signal or deadline. So a turn before it is due must find
/// nothing to do.
void Supervisor::probe_sleep() {
  if (!kernel_ || !asleep_until_ || due() <= world_.now || stalled_until_ > world_.now || disk_.has_pending())
    return;
  world_.count("sleeps probed for work");
  asleep_until_.reset();
  clients_are_frozen_ = true;
  guard([&] {
    kernel_->set_time(clock());
    world_.require(!kernel_->take_turn(), "the supervisor was asleep with work to do");
  });
  clients_are_frozen_ = false;
}

std::optional<control::Reply> Supervisor::ask(const control::Request& request) {
  std::optional<control::Reply> reply;
  asleep_until_.reset();
  guard([&] {
    kernel_->set_time(clock());
    try {
      supervisor::Answer answer = kernel_->answer(request);
      reply = answer.reply;
      if (!answer.changes_state) return;
      answer_ = std::move(answer);
      command_ = Command::kUnderWay;
    } catch (const Error& error) {
      world_.require(error.code() != TUOWEI2_DAMAGED, "{}", error.what());
      world_.trace("the command is refused: {}", error.what());
      reply = control::Refusal{error.code(), error.what()};
    }
  });
  return reply;
}

void Supervisor::Socket::wake(std::uint32_t waiting) {
  owner.interrupt();
  wire.bell_has_rung = wire.bell_has_rung || (waiting & layout::kOnBell) != 0;
  owner.interrupt();
}

void Supervisor::Socket::discard(std::span<std::byte> idle_pages) {
  // Of an area that may be large, the start is the part that a reader would miss.
  std::ranges::fill(idle_pages.first(std::min(idle_pages.size(), layout::kPageBytes)), std::byte{});
}

void Supervisor::Socket::closed(std::uint32_t code, const std::string& reason) {
  owner.world_.trace("the supervisor closes channel {}: {}", channel, reason);
  owner.world_.require(code == TUOWEI2_OK || code == TUOWEI2_NAME_IN_USE || code == TUOWEI2_NOT_FOUND,
                       "a well-behaved client was turned away: {}", reason);
  is_open = false;
  wire.refusal = {code, reason};
}

}  // namespace tuowei2::sim
