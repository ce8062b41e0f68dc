#include "sim/simulation.hpp"

#include <algorithm>

#include "sim/operator.hpp"
#include "sim/sender.hpp"

namespace tuowei2::sim {
namespace {

using namespace std::chrono_literals;

/// Starts the processes, chooses who moves next, and deals out the faults.
class Simulation final : private Actor {
 public:
  Simulation(World& world, ChannelPool& pool)
      : world_{world}, supervisor_{world, pool, clients_}, operator_{world, supervisor_, instances_} {}

  void run() {
    start_clients();
    const Instant give_up_at = drain_at_ + 2min;
    while (!operator_.undrained().empty()) {
      world_.require(world_.now < give_up_at, "it does not drain: {}", operator_.undrained());
      world_.require(++steps_ < 2'000'000, "it never ends: {}", operator_.undrained());
      move_one();
    }
  }

 private:
  void move_one() {
    Instant next = kNever;
    ready_.clear();
    for (Actor* actor : actors_) {
      const Instant due = actor->due();
      next = std::min(next, due);
      if (due <= world_.now) ready_.push_back(actor);
    }
    if (!ready_.empty()) {
      world_.now += chance_.up_to(world_.plan.step_time);
      ready_[chance_.below(ready_.size())]->step();
    } else if (chance_.happens(0.05)) {
      world_.now = next - Duration{1};
      supervisor_.probe_sleep();
    } else {
      world_.now = next;
    }
  }

  Instant due() const override { return next_fault_; }

  void step() override {
    if (world_.now < drain_at_) {
      next_fault_ = std::min(drain_at_, world_.now + chance_.up_to(world_.plan.fault_gap));
      return strike(world_.plan.faults[chance_.below(world_.plan.faults.size())]);
    }
    if (!std::exchange(world_.is_draining, true)) {
      world_.trace("no more sends or faults");
      supervisor_.heal();
      operator_.begin_drain();
    }
    // Only where it must, since a new member sets a stuck group going.
    for (const GroupConfig& group : world_.plan.settings.groups) staff(group.name, group.patterns);
    if (world_.plan.has_scratch_group) staff(std::string{kScratchGroup}, {">"});
    next_fault_ = world_.now + 50ms + (world_.now - drain_at_) / 2;
  }

  void strike(Fault fault) {
    Instance* instance = instances_.empty() ? nullptr : instances_[chance_.below(instances_.size())];
    if (instance != nullptr && !instance->is_alive()) instance = nullptr;
    switch (fault) {
      case Fault::kJoin:
        return join_any_group();
      case Fault::kLeave:
        if (instance != nullptr) instance->leave();
        return;
      case Fault::kKillInstance:
        if (instance == nullptr) return;
        world_.count("instances killed");
        instance->kill();
        if (chance_.happens(0.7)) join(instance->registration().group);
        return;
      case Fault::kStopInstance:
        if (instance == nullptr || instance->is_stopped()) return;
        world_.count("instances stopped");
        return instance->stop_for(chance_.up_to(chance_.one_of({20ms, 400ms})));
      case Fault::kKillSender:
        return kill_a_sender();
      case Fault::kCutPower:
        return cut_power();
      default:
        return supervisor_.suffer(fault);
    }
  }

  void kill_a_sender() {
    Sender& sender = *senders_[chance_.below(senders_.size())];
    if (!sender.is_alive()) return;
    world_.count("senders killed");
    sender.kill();
    senders_.push_back(&start<Sender>());
  }

  void cut_power() {
    for (const checker::DeadLetter& death : std::exchange(world_.logged_deaths, {})) world_.record(death);
    for (const auto& client : clients_) client->kill();
    supervisor_.suffer(Fault::kCutPower);
    world_.record(checker::PowerCut{});
    world_.dedup_ids.clear();
    start_clients();
  }

  template <class Kind, class... Arguments>
  Kind& start(Arguments... arguments) {
    auto client = std::make_unique<Kind>(world_, std::move(arguments)...);
    Kind& started = *client;
    started.wire.is_listening = supervisor_.is_up();
    std::erase_if(actors_, [&](const Actor* actor) {
      return std::ranges::any_of(clients_,
                                 [&](const auto& one) { return one.get() == actor && !one->is_alive(); });
    });
    actors_.push_back(&started);
    clients_.push_back(std::move(client));
    return started;
  }

  void start_clients() {
    const std::uint32_t senders = senders_.empty() ? world_.plan.senders : 1;
    while (world_.senders_open < senders) senders_.push_back(&start<Sender>());
    for (const GroupConfig& group : world_.plan.settings.groups) {
      for (int left = chance_.one_of({0, 1, 1, 2, 2, 3}); left > 0; --left) join(group.name);
    }
    if (world_.plan.has_scratch_group) join(std::string{kScratchGroup});
  }

  void join_any_group() {
    if (world_.groups.size() < kMostGroups && chance_.happens(0.1)) {
      Registration registration = draw_registration("t" + std::to_string(world_.groups.size()));
      registration.temporary = true;
      registration.from.kind = chance_.one_of({StartPoint::Kind::kNow, StartPoint::Kind::kEarliest});
      world_.groups.push_back(registration.group);
      return instances_.push_back(&start<Instance>(registration));
    }
    const bool is_scratch = world_.plan.has_scratch_group && chance_.happens(0.4);
    join(is_scratch ? std::string{kScratchGroup}
                    : world_.groups[chance_.below(world_.plan.settings.groups.size())]);
  }

  void join(const std::string& group) {
    if (group.starts_with('t')) return;
    Registration registration = draw_registration(group);
    if (const auto number = world_.number_of(group)) {
      registration.patterns = world_.plan.settings.groups[*number].patterns;
      if (chance_.happens(0.3)) registration.patterns.resize(1);
    }
    instances_.push_back(&start<Instance>(registration));
  }

  void staff(const std::string& group, const std::vector<std::string>& patterns) {
    unsigned uncovered = events_of(patterns);
    for (const Instance* instance : instances_) {
      const Registration& member = instance->registration();
      if (member.group == group && instance->is_staying()) uncovered &= ~events_of(member.patterns);
    }
    if (uncovered == 0) return;
    Registration registration = draw_registration(group);
    registration.instance = fmt::format("{}-last{}", group, world_.processes);
    registration.patterns = patterns;
    instances_.push_back(&start<Instance>(registration));
  }

  Registration draw_registration(const std::string& group) {
    Registration registration{.group = group,
                              .instance = fmt::format("{}-{}", group, chance_.below(8)),
                              .patterns = draw_patterns(chance_),
                              .wants_dead_letters = chance_.happens(0.5),
                              .weight = chance_.one_of({1U, 1U, 5U}),
                              .heartbeat_interval = world_.plan.settings.heartbeat_interval};
    if (chance_.happens(world_.plan.instance_limits)) registration.limits = draw_limits(chance_);
    if (chance_.happens(0.1)) registration.group_settings.backoff = chance_.up_to(5ms);
    return registration;
  }

  World& world_;
  Chance& chance_ = world_.chance;
  std::vector<std::unique_ptr<Client>> clients_;
  std::vector<Sender*> senders_;
  std::vector<Instance*> instances_;
  Supervisor supervisor_;
  Operator operator_;
  std::vector<Actor*> actors_{this, &supervisor_, &operator_};
  std::vector<Actor*> ready_;

  Instant drain_at_ = world_.now + world_.plan.length;
  Instant next_fault_ = world_.now + chance_.up_to(world_.plan.fault_gap / 2);
  std::uint64_t steps_ = 0;
};

}  // namespace

Outcome Simulator::run(std::uint64_t seed, const Options& options) {
  pool_.take_all_back();
  World world{seed, options.plant, tally_, options.traces};
  const config::Settings& settings = world.plan.settings;
  world.trace("fsync always {}, heartbeat {} ns, ack timeout {} ns, max-retry {}",
              settings.fsync == config::Fsync::kAlways, settings.heartbeat_interval.count(),
              settings.group_defaults.ack_timeout->count(), *settings.group_defaults.max_retry);
  Outcome outcome;
  try {
    Simulation{world, pool_}.run();
  } catch (const Failure& failure) {
    outcome.failure = failure.text;
    // The dead letters were never listed.
    for (const checker::DeadLetter& death : world.logged_deaths) world.record(death);
  }
  checker::Rules rules{.drained = outcome.failure.empty(),
                       .fsync_always = settings.fsync == config::Fsync::kAlways};
  for (checker::Group group = 0; group < settings.groups.size(); ++group) {
    if (settings.groups[group].settings.on_dead == OnDead::kHold) rules.holding |= checker::only(group);
  }
  outcome.verdict = checker::check(world.history, rules);
  outcome.history = std::move(world.history);
  return outcome;
}

}  // namespace tuowei2::sim
