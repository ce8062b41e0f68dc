// Child processes. Each is reaped by its owner, and is killed if the thread that started it ends.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.hpp"
#include "support/wait.hpp"

namespace tuowei2::support {

/// A program, looked for in PATH, and its arguments.
using Command = std::vector<std::string>;

struct ChildOptions {
  std::vector<std::string> environment;  // NAME=value. It inherits the rest, but no TUOWEI2_ variable.
  std::optional<std::string> input;      // All of its standard input. Unset: a pipe, for write_input().
  std::function<void()> prepare;         // Runs in the child before its program. It must not take a lock.
};

class Child {
 public:
  explicit Child(const Command& command, const ChildOptions& options = {});
  /// Runs `body` in a fork of this process, which must have no other thread. An exception exits with 1.
  static Child fork(const std::function<void()>& body);

  Child(Child&&) noexcept = default;
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  bool running() { return !wait_for({}); }

  /// Does nothing once it has been reaped.
  void signal(int number) const;
  /// SIGSTOP, and waits until it stands still.
  void stop() const;
  /// SIGKILL, and waits.
  void kill();

  /// Its exit status, or 128 and the signal. Nothing if it is still running.
  std::optional<int> wait_for(Duration timeout);
  /// The same, but throws after kPatience.
  int wait();
  /// Waits, and throws with its standard error unless it exits with 0.
  void wait_for_success();

  void write_input(std::string_view text) const;
  void close_input() { input_ = {}; }

  // All that it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  Child(std::string name, const std::optional<std::string>& input);
  /// True in the child.
  bool split(const std::function<void()>& prepare);

  std::string name_;
  os::Descriptor input_;
  os::Descriptor child_input_;  // Kept open, so that writing after its death raises no SIGPIPE.
  os::Descriptor out_;
  os::Descriptor err_;
  os::Descriptor pidfd_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

struct Finished {
  int status;
  std::string out;
  std::string err;
};

/// Runs it to its end. Its input is empty unless given.
Finished run(const Command& command, ChildOptions options = {});
/// The same for tuowei2-cli. Supervisor::cli also gives it the address.
Finished run_cli(Command arguments, const ChildOptions& options = {});

}  // namespace tuowei2::support
