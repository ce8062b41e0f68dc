#include "sim/operator.hpp"

#include <algorithm>

namespace tuowei2::sim {

using Scope = checker::Limit::Scope;

Operator::Operator(World& world, Supervisor& supervisor, const std::vector<Instance*>& instances)
    : world_{world},
      supervisor_{supervisor},
      instances_{instances},
      next_command_{world.plan.command_gap == Duration::zero() ? kNever : world.now} {}

Instant Operator::due() const {
  if (when_done_) return supervisor_.command() == Supervisor::Command::kUnderWay ? kNever : kAtOnce;
  return std::max(next_command_, supervisor_.listens_from());
}

void Operator::step() {
  if (const auto then = std::exchange(when_done_, std::nullopt)) {
    world_.trace("the operator's command has ended");
    if (*then && supervisor_.command() == Supervisor::Command::kDone) (*then)();
  } else if (world_.is_draining) {
    next_command_ = world_.now + watch_gap_;
    watch_gap_ = std::min<Duration>(watch_gap_ * 3 / 2, std::chrono::seconds{1});
    watch_drain();
  } else {
    next_command_ = world_.now + world_.chance.up_to(world_.plan.command_gap);
    give_command();
  }
}

bool Operator::command(std::string_view exercise, const control::Request& request,
                       std::function<void()> then) {
  world_.trace("the operator gives one of the {}", exercise);
  const auto reply = supervisor_.ask(request);
  if (!reply || !std::holds_alternative<control::Done>(*reply)) return false;
  world_.count(exercise);
  // It governs an instance only once that has seen the supervisor before this one go.
  const bool one_is_behind = std::ranges::any_of(instances_, [](const Instance* instance) {
    return instance->is_alive() && instance->wire.supervisor_hung_up;
  });
  when_done_ = one_is_behind ? nullptr : std::move(then);
  return true;
}

void Operator::give_command() {
  Chance& chance = world_.chance;
  const checker::Group group = chance.below(world_.plan.settings.groups.size());
  if (world_.plan.has_scratch_group && chance.happens(0.6)) return disturb_scratch_group();
  switch (chance.below(6)) {
    case 0:
      return pause(group, (world_.paused & checker::only(group)) == 0);
    case 1:
      return set_group_limits(group);
    case 2:
      return set_instance_limits();
    case 3:
      supervisor_.ask(control::GetSnapshot{world_.groups[group]});
      return;
    default:
      return clear_dead_letters(group);
  }
}

void Operator::pause(checker::Group group, bool paused) {
  world_.paused &= ~checker::only(group);
  command("pauses", control::PauseGroup{world_.groups[group], paused}, [=, this] {
    if (paused) world_.paused |= checker::only(group);
  });
}

// Between asking and the answer either limit may hold, so the history has none.

void Operator::set_group_limits(checker::Group group) {
  const Limits limits = draw_limits(world_.chance);
  world_.record_limits(Scope::kGroup, group, {});
  command("limits set", control::SetGroup{.group = world_.groups[group], .settings = {.limits = limits}},
          [=, this] { world_.record_limits(Scope::kGroup, group, limits); });
}

void Operator::set_instance_limits() {
  if (instances_.empty()) return;
  const Registration& chosen = instances_[world_.chance.below(instances_.size())]->registration();
  if (chosen.temporary || chosen.group == kScratchGroup) return;
  const auto expect = [this, name = chosen.instance](const Limits& limits) {
    world_.overrides[name] = limits;
    for (const Instance* instance : instances_) {
      if (instance->registration().instance == name)
        world_.record_limits(Scope::kInstance, instance->process(), limits);
    }
  };
  const Limits limits = draw_limits(world_.chance);
  expect({});
  command(
      "limits set",
      control::SetGroup{.group = chosen.group, .instance = chosen.instance, .settings = {.limits = limits}},
      [=] { expect(limits); });
}

std::vector<checker::DeadLetter> Operator::list_dead_letters(checker::Group group) {
  std::vector<checker::DeadLetter> letters;
  for (;;) {
    const auto reply = supervisor_.ask(
        control::ListDeadLetters{world_.groups[group], letters.empty() ? 0 : letters.back().id});
    const auto* page = reply ? std::get_if<control::DeadLetterPage>(&*reply) : nullptr;
    if (page == nullptr) return {};
    if (page->entries.empty()) return letters;
    for (const control::DeadLetterEntry& entry : page->entries) {
      world_.require(!entry.message.empty(), "dead letter {} has lost its message", entry.death.id);
      letters.push_back({message_in(MessageView{entry.message.data()}.payload()), entry.death.id, group});
      world_.record(letters.back());
    }
  }
}

void Operator::clear_dead_letters(checker::Group group) {
  Chance& chance = world_.chance;
  std::vector<checker::DeadLetter> letters = list_dead_letters(group);
  if (letters.empty()) return;
  if (!world_.is_draining && chance.happens(0.5)) letters = {letters[chance.below(letters.size())]};
  std::vector<MessageId> ids(letters.size());
  std::ranges::transform(letters, ids.begin(), &checker::DeadLetter::id);
  const std::string& name = world_.groups[group];
  const bool redrives = chance.happens(0.7);
  const bool done = redrives
                        ? command("redrives", control::RedriveDeadLetters{name, ids, chance.happens(0.5)})
                        : command("purges", control::PurgeDeadLetters{name, ids, true});
  if (!done && supervisor_.is_up()) return;
  for (const checker::DeadLetter& letter : letters) {
    world_.trace("message {} is {}", letter.message, redrives ? "redriven" : "purged");
    if (redrives) {
      world_.record(checker::Redriven{letter.message, group});
    } else {
      world_.record(checker::Purged{letter.message, group});
    }
  }
}

void Operator::disturb_scratch_group() {
  using Kind = StartPoint::Kind;
  Chance& chance = world_.chance;
  const std::string name{kScratchGroup};
  const StartPoint point{chance.one_of({Kind::kNow, Kind::kEarliest, Kind::kId, Kind::kTime}),
                         chance.below(world_.sent.size() + 1),
                         world_.wall() - chance.up_to(world_.plan.length)};
  const std::vector<std::string> patterns = draw_patterns(chance);
  switch (chance.below(9)) {
    case 0:
      command("groups created or deleted", control::CreateGroup{name, patterns, point});
      break;
    case 1:
      command("groups created or deleted", control::DeleteGroup{name, chance.happens(0.5)});
      break;
    case 2:
      command("pattern changes", control::SetGroup{.group = name, .add_patterns = patterns});
      break;
    case 3:
    case 4:
      for (const Instance* instance : instances_) {
        const Registration& member = instance->registration();
        if (member.group != name || !supervisor_.is_up()) continue;
        if (command("pattern changes",
                    control::SetGroup{.group = name, .remove_patterns = {member.patterns.back()}}))
          break;
      }
      break;
    case 5:
      command("redrives", control::RedriveDeadLetters{name, {}, true});
      break;
    default:
      command("seeks", control::SeekGroup{name, point, true});
  }
}

void Operator::watch_drain() {
  const bool clients_were_idle = world_.senders_open == 0 && !supervisor_.has_orphans() &&
                                 std::ranges::all_of(instances_, &Instance::is_idle);
  const auto reply = supervisor_.ask(control::GetSnapshot{});
  const auto& state = std::get<Snapshot>(reply.value());
  undrained_ = !state.warnings.empty() ? state.warnings.front()
               : clients_were_idle     ? ""
                                       : "a client still waits";
  for (const GroupSnapshot& group : state.groups) {
    if (std::string why = why_undrained(group); !why.empty()) undrained_ = std::move(why);
  }
  if (!undrained_.empty()) return;
  if (state.journal.first_id > 1 && state.journal.segments > 0)
    world_.count("journals that dropped segments");
  for (checker::Group group = 0; group < world_.groups.size(); ++group) list_dead_letters(group);
}

std::string Operator::why_undrained(const GroupSnapshot& group) {
  const auto number = world_.number_of(group.name);
  const bool may_be_held =
      group.settings.on_dead == OnDead::kHold && group.dead_letters > 0 && group.backlog > 0;
  const bool may_be_full = group.dead_letter_bytes >= *group.settings.max_backlog_bytes / 2;
  if (!when_done_ && group.paused) pause(*number, false);
  if (!when_done_ && (may_be_held || (may_be_full && group.dead_letters > 0))) {
    clear_dead_letters(*number);
    watch_gap_ = kFirstWatchGap;
  }
  const bool is_deserted = group.temporary && group.instances.empty();
  if (group.backlog + group.backlog_bytes + group.in_flight + group.waiting_keys + group.retrying == 0 &&
      group.held_back_by.empty() && !is_deserted) {
    return {};
  }
  return fmt::format(
      "group {} has a backlog of {} ({} bytes), {} in flight, {} waiting keys and {} retrying: {}",
      group.name, group.backlog, group.backlog_bytes, group.in_flight, group.waiting_keys, group.retrying,
      group.held_back_by.empty() ? "it gives no reason" : group.held_back_by.front());
}

}  // namespace tuowei2::sim
