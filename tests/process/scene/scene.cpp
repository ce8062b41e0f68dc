#include "process/scene/scene.hpp"

#include <fmt/format.h>

#include <csignal>

#include "model/codec.hpp"
#include "model/message_view.hpp"

namespace tuowei2::scene {
namespace {

constexpr checker::Process kOwnProcess = 0;

}  // namespace

void Worker::wait_until_it_says(const std::string& word) {
  const auto said = [&] { return child.out().find(word) != std::string::npos; };
  if (!support::eventually([&] { return said() || !child.running(); }) || !said()) {
    throw Error{TUOWEI2_SYSTEM,
                fmt::format("a worker did not say \"{}\":\n{}{}", word, child.out(), child.err())};
  }
}

Scene::Scene(support::SupervisorOptions options) : supervisor_{std::move(options)} {}
Scene::~Scene() { record_.release(); }

Config Scene::config(const support::Keys& keys) const {
  support::Keys all{{"connect-timeout-ms", "60000"}, {"send-timeout", "60s"}};
  all.insert(all.end(), keys.begin(), keys.end());
  return supervisor_.client_config(all);
}

Client& Scene::client() { return client_ ? *client_ : client_.emplace(config()); }

void Scene::drop_client() {
  poster_.reset();
  client_.reset();
}

Poster& Scene::poster() { return poster_ ? *poster_ : poster_.emplace(client(), record_, kOwnProcess); }

void Scene::create_group(checker::Group group, const GroupSettings& settings) {
  groups_.push_back(group);
  supervisor_.command(control::CreateGroup{group_name(group), patterns_of(group)});
  if (settings != GroupSettings{}) {
    supervisor_.command(control::SetGroup{.group = group_name(group), .settings = settings});
  }
}

Worker& Scene::start(const SenderRole& role, const Launch& launch) {
  return start(Part{record_.path(), record_.unique_number(), role}, launch);
}

Worker& Scene::start(const ConsumerRole& role, const Launch& launch) {
  const checker::Process process = record_.unique_number();
  const double rate = role.rate.value_or(0);
  record_.add(checker::Limit{checker::Limit::Scope::kInstance, process, rate,
                             std::max(1U, static_cast<std::uint32_t>(rate / 10)), role.concurrency});
  return start(Part{record_.path(), process, role}, launch);
}

void Scene::forget(const Worker& worker) {
  workers_.remove_if([gone = &worker](const Worker& each) { return &each == gone; });
}

Worker& Scene::start(const Part& part, const Launch& launch) {
  ByteBuffer encoded;
  codec::write(encoded, part);
  support::Command command = launch.wrapper;
  command.push_back(support::program("tests/process/tuowei2-worker"));
  support::ChildOptions options{.environment = launch.environment, .input = std::string{as_text(encoded)}};
  options.environment.push_back("TUOWEI2_REGISTRY_ADDRESS=" + supervisor_.address());
  // The first of a name counts.
  options.environment.insert(options.environment.end(),
                             {"TUOWEI2_CONNECT_TIMEOUT_MS=60000", "TUOWEI2_SEND_TIMEOUT=60s"});
  Worker& worker = workers_.emplace_back(Worker{part.process, std::holds_alternative<ConsumerRole>(part.role),
                                                support::Child{command, options}});
  if (launch.waits_until_ready) worker.wait_until_it_says("ready");
  return worker;
}

void Scene::kill(Worker& worker) {
  record_.add(checker::Killed{worker.process});
  worker.child.signal(SIGKILL);
  await_crash(worker);
}

void Scene::await_crash(Worker& worker) {
  worker.over = true;
  if (const int status = worker.child.wait(); status != 128 + SIGKILL) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("a worker had ended with {}:\n{}", status, worker.child.err())};
  }
}

void Scene::stop(Worker& worker) {
  record_.add(checker::Stopped{worker.process});
  worker.child.stop();
}

void Scene::resume(Worker& worker) {
  record_.add(checker::Continued{worker.process});
  worker.child.signal(SIGCONT);
}

void Scene::close(Worker& worker) {
  worker.wait_until_it_says("ready");
  worker.child.signal(SIGTERM);
  await(worker);
}

void Scene::await(Worker& sender) {
  sender.over = true;
  sender.child.wait_for_success();
}

void Scene::kill_supervisor() {
  record_.add(checker::SupervisorKilled{});
  supervisor_.kill();
}

void Scene::restart_supervisor() {
  kill_supervisor();
  supervisor_.start();
}

void Scene::wait_until(const std::string& what, const std::function<bool()>& holds) {
  if (!support::eventually(holds)) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("gave up waiting until {}{}", what, describe_groups())};
  }
}

void Scene::wait_for_backlog(const std::string& group, std::uint64_t backlog) {
  wait_until(fmt::format("{} has a backlog of {}", group, backlog),
             [&] { return supervisor_.group(group).backlog == backlog; });
}

std::string Scene::describe_groups() const {
  std::string text;
  for (const GroupSnapshot& listed : supervisor_.snapshot().groups) {
    const GroupSnapshot group = supervisor_.group(listed.name);
    text +=
        fmt::format("\n{}: backlog {}, {} in flight, {} retrying, {} dead; {}", group.name, group.backlog,
                    group.in_flight, group.retrying, group.dead_letters, fmt::join(group.held_back_by, "; "));
    for (const InstanceSnapshot& each : group.instances) {
      text += fmt::format("\n  instance {}: {}, {} of {} running, {} superseded", each.name, each.state,
                          each.running, each.handed_over, each.superseded);
    }
    for (const BlockedKey& key : group.blocked_keys) {
      text += fmt::format("\n  key {}: id {} is {}: {}", key.key, key.head, key.state, key.why);
    }
  }
  return text;
}

std::vector<checker::Started> Scene::starts_of(checker::Message message) const {
  std::vector<checker::Started> starts = record_.all<checker::Started>();
  std::erase_if(starts, [&](const checker::Started& start) { return start.message != message; });
  return starts;
}

void Scene::record_dead_letters() {
  for (const checker::Group group : groups_) {
    for (const control::DeadLetterEntry& letter : supervisor_.dead_letters(group_name(group))) {
      checker::Message message = 0;
      if (MessageView::fits(letter.message)) {
        const MessageView view{letter.message.data()};
        message = message_in(view.payload(), view.key());
      }
      record_.add(checker::DeadLetter{message, letter.death.id, group});
    }
  }
}

checker::Verdict Scene::finish(const checker::Rules& rules) {
  record_.release();
  if (poster_) flush();
  for (Worker& worker : workers_) {
    if (!worker.over && !worker.consumes) close(worker);
  }
  // A killed sender's ring may still be emptying, so it takes two looks that agree.
  std::uint64_t received = ~std::uint64_t{0};
  wait_until("every group has drained", [&] {
    const Snapshot now = supervisor_.snapshot();
    return std::exchange(received, now.received) == now.received &&
           std::ranges::all_of(now.groups, [](const GroupSnapshot& group) { return group.backlog == 0; });
  });
  for (Worker& worker : workers_) {
    if (!worker.over) close(worker);
  }
  record_dead_letters();
  return checker::check(record_.history(), rules);
}

}  // namespace tuowei2::scene
