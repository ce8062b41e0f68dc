#include "support/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/files.hpp"

namespace tuowei2::support {
namespace {

constexpr int kCannotRun = 127;

/// Unlike a pipe, it never makes the child wait for us.
os::Descriptor make_memory_file() {
  auto file = os::Descriptor::checked(memfd_create("child", MFD_CLOEXEC), "make a file for a child");
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string content_of(const os::Descriptor& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

void write_all(const os::Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file.get(), text.data(), text.size());
    if (written < 0) os::throw_errno("write to a child");
    text.remove_prefix(written);
  }
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](auto& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& given) {
  std::vector<std::string> all = given;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    const bool replaced = std::ranges::any_of(given, [&](auto& each) { return each.starts_with(name); });
    if (!replaced && !name.starts_with("TUOWEI2_")) all.emplace_back(variable);
  }
  return all;
}

}  // namespace

Child::Child(std::string name, const std::optional<std::string>& input)
    : name_{std::move(name)}, out_{make_memory_file()}, err_{make_memory_file()} {
  if (input) {
    child_input_ = make_memory_file();
    write_all(child_input_, *input);
    lseek(child_input_.get(), 0, SEEK_SET);
    return;
  }
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) os::throw_errno("make a pipe");
  child_input_ = os::Descriptor{ends[0]};
  input_ = os::Descriptor{ends[1]};
}

Child::Child(const Command& command, const ChildOptions& options) : Child{command.at(0), options.input} {
  const std::vector<std::string> environment = environment_with(options.environment);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  const std::string failure = "cannot run " + name_ + '\n';
  if (!split(options.prepare)) return;
  execvpe(arguments[0], arguments.data(), variables.data());
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, failure.data(), failure.size());
  _exit(kCannotRun);
}

Child Child::fork(const std::function<void()>& body) {
  Child child{"a forked process", std::nullopt};
  if (!child.split({})) return child;
  try {
    child.close_input();
    body();
  } catch (const std::exception& failure) {
    dprintf(STDERR_FILENO, "%s\n", failure.what());
    _exit(1);
  }
  _exit(0);
}

bool Child::split(const std::function<void()>& prepare) {
  const pid_t parent = getpid();
  pid_ = ::fork();
  if (pid_ < 0) os::throw_errno("start " + name_);
  if (pid_ > 0) {
    pidfd_ = os::Descriptor::checked(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)), "watch " + name_);
    return false;
  }
  dup2(child_input_.get(), STDIN_FILENO);
  dup2(out_.get(), STDOUT_FILENO);
  dup2(err_.get(), STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGINT, SIG_DFL);  // A shell's background jobs inherit it as ignored.
  if (prepare) prepare();
  // Last, because a change of user clears it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotRun);
  return true;
}

Child::~Child() {
  if (!pidfd_ || status_) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

void Child::stop() const {
  if (status_) return;
  signal(SIGSTOP);
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
}

void Child::kill() {
  signal(SIGKILL);
  wait();
}

std::optional<int> Child::wait_for(Duration timeout) {
  if (status_) return status_;
  pollfd ended{pidfd_.get(), POLLIN, 0};
  const auto milliseconds = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
  if (TEMP_FAILURE_RETRY(poll(&ended, 1, milliseconds)) != 1) return std::nullopt;
  int status = 0;
  if (waitpid(pid_, &status, 0) < 0) os::throw_errno("wait for " + name_);
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return status_;
}

int Child::wait() {
  if (!wait_for(kPatience)) throw Error{TUOWEI2_SYSTEM, fmt::format("{} did not end:\n{}", name_, err())};
  return *status_;
}

void Child::wait_for_success() {
  if (wait() != 0) throw Error{TUOWEI2_SYSTEM, fmt::format("{} ended with {}:\n{}", name_, *status_, err())};
}

void Child::write_input(std::string_view text) const { write_all(input_, text); }
std::string Child::out() const { return content_of(out_); }
std::string Child::err() const { return content_of(err_); }

Finished run(const Command& command, ChildOptions options) {
  if (!options.input) options.input.emplace();
  Child child{command, options};
  const int status = child.wait();
  return {status, child.out(), child.err()};
}

Finished run_cli(Command arguments, const ChildOptions& options) {
  arguments.insert(arguments.begin(), program("tuowei2-cli"));
  return run(arguments, options);
}

}  // namespace tuowei2::support
