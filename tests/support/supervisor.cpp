#include "support/supervisor.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <csignal>

#include "control/connection.hpp"

namespace tuowei2::support {
namespace {

ChildOptions with_patience(ChildOptions options) {
  options.environment.emplace_back("TUOWEI2_SEND_TIMEOUT=60s");  // The first of a name counts.
  return options;
}

}  // namespace

std::string free_loopback_address() {
  // While this socket is bound, the kernel gives its port to no other test and to no outgoing connection. It
  // does not listen, so a server with SO_REUSEADDR can bind beside it.
  static std::vector<os::Descriptor> reservations;
  const os::Descriptor& holder = reservations.emplace_back(
      os::Descriptor::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const int on = 1;
  if (bind(holder.get(), generic, size) != 0 || getsockname(holder.get(), generic, &size) != 0 ||
      setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
    os::throw_errno("find a free port");
  }
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

Supervisor::Supervisor(SupervisorOptions options)
    : options_{std::move(options)}, folder_{options_.parent_folder} {
  if (options_.address.empty()) options_.address = folder_ / "socket";
  if (options_.persist_dir.empty()) {
    options_.persist_dir = folder_ / "journal";
    make_folder(options_.persist_dir);
  }
  if (options_.start) start();
}

void Supervisor::start() {
  launch();
  wait_until_ready();
}

void Supervisor::launch() {
  Command command{program("tuowei2d"),
                  "--persist-dir",
                  persist_dir(),
                  "--set",
                  "http-address=off",
                  "--set",
                  "registry-address=" + address()};
  for (const auto& [key, value] : options_.keys) {
    command.insert(command.end(), {"--set", fmt::format("{}={}", key, value)});
  }
  if (!options_.yaml.empty()) {
    write_file(folder_ / "supervisor.yaml", options_.yaml);
    command.insert(command.end(), {"--config", folder_ / "supervisor.yaml"});
  }
  earlier_logs_ = log();
  process_.emplace(command, options_.child);
}

void Supervisor::wait_until_ready() {
  wait_until("the supervisor answers", [&] {
    if (!running()) {
      throw Error{TUOWEI2_SYSTEM, fmt::format("the supervisor ended with {}:\n{}", process_->wait(), log())};
    }
    try {
      snapshot();
      return true;
    } catch (const Error&) {
      return false;
    }
  });
}

void Supervisor::kill() {
  process_->kill();
  if (process_->wait() != 128 + SIGKILL) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("the supervisor had ended by itself, with {}:\n{}",
                                            process_->wait(), process_->err())};
  }
}

void Supervisor::stop() {
  process_->signal(SIGTERM);
  process_->signal(SIGCONT);
  process_->wait_for_success();
}

std::string Supervisor::log() const {
  return process_ ? earlier_logs_ + process_->out() + process_->err() : std::string{};
}

void Supervisor::wait_for_log(std::string_view text) const {
  if (!eventually([&] { return log().find(text) != std::string::npos; })) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("the supervisor never logged \"{}\":\n{}", text, log())};
  }
}

control::Reply Supervisor::ask(const control::Request& request) const {
  config::Settings settings;
  settings.registry_address = address();
  return control::Connection{settings, os::steady_now()}.ask(request, {}, os::steady_now() + kPatience);
}

std::uint64_t Supervisor::command(const control::Request& request) const {
  return std::get<control::Done>(ask(request)).count;
}

Snapshot Supervisor::snapshot() const { return std::get<Snapshot>(ask(control::GetSnapshot{})); }

GroupSnapshot Supervisor::group(const std::string& name) const {
  return std::get<Snapshot>(ask(control::GetSnapshot{name})).groups.at(0);
}

std::vector<control::DeadLetterEntry> Supervisor::dead_letters(const std::string& group) const {
  std::vector<control::DeadLetterEntry> all;
  for (;;) {
    const MessageId after = all.empty() ? 0 : all.back().death.id;
    const auto page = std::get<control::DeadLetterPage>(ask(control::ListDeadLetters{group, after}));
    if (page.entries.empty()) return all;
    all.insert(all.end(), page.entries.begin(), page.entries.end());
  }
}

Command Supervisor::cli_command(const Command& arguments) const {
  Command command{program("tuowei2-cli")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"--registry-address", address()});
  return command;
}

Finished Supervisor::cli(const Command& arguments, const ChildOptions& options) const {
  return run(cli_command(arguments), with_patience(options));
}

Child Supervisor::start_cli(const Command& arguments, const ChildOptions& options) const {
  return Child{cli_command(arguments), with_patience(options)};
}

}  // namespace tuowei2::support
