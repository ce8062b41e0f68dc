// A private tuowei2d, with its own folder and address.
#pragma once

#include "control/protocol.hpp"
#include "support/child.hpp"
#include "support/files.hpp"
#include "tuowei2/tuowei2.hpp"

namespace tuowei2::support {

/// Configuration keys and their values, as the file spells them. A later one wins.
using Keys = std::vector<std::pair<std::string, std::string>>;

/// `127.0.0.1:<port>`, with a port that stays reserved until this process ends. For the main thread.
std::string free_loopback_address();

struct SupervisorOptions {
  Keys keys;
  std::string yaml;         // A whole configuration file, for what keys cannot say.
  std::string address;      // Empty: a socket path in its folder. HTTP is off unless `keys` set http-address.
  std::string persist_dir;  // Empty: a new one in its folder.
  std::string parent_folder = "/var/tmp";
  ChildOptions child;
  bool start = true;
};

class Supervisor {
 public:
  explicit Supervisor(SupervisorOptions options = {});

  /// Starts it and waits until it answers. Throws with its log if it exits instead.
  void start();
  /// Starts it without waiting.
  void launch();
  void wait_until_ready();
  /// SIGKILL. Throws if it had already ended.
  void kill();
  /// SIGTERM. Throws unless it exits cleanly, which is how a sanitizer's findings show.
  void stop();

  /// The latest one that was launched.
  Child& process() { return *process_; }
  bool running() { return process_ && process_->running(); }
  /// Of all its runs.
  std::string log() const;
  void wait_for_log(std::string_view text) const;

  /// Changes count from the next launch.
  SupervisorOptions& options() { return options_; }
  const std::string& address() const { return options_.address; }
  const std::string& persist_dir() const { return options_.persist_dir; }
  /// For the test's own files too.
  const TempFolder& folder() const { return folder_; }

  /// For a Client of this supervisor, as patient as the tests unless `keys` say otherwise. Needs libtuowei2.
  Config client_config(const Keys& keys = {}) const {
    Config config;
    config.set("registry-address", address()).set("send-timeout", "60s");
    for (const auto& [key, value] : keys) config.set(key, value);
    return config;
  }

  // Each throws the supervisor's refusal as an Error.
  control::Reply ask(const control::Request& request) const;
  /// For a request that is answered by Done. Returns its count.
  std::uint64_t command(const control::Request& request) const;
  Snapshot snapshot() const;
  GroupSnapshot group(const std::string& name) const;
  std::vector<control::DeadLetterEntry> dead_letters(const std::string& group) const;

  /// Runs tuowei2-cli against it, to its end or in the background.
  Finished cli(const Command& arguments, const ChildOptions& options = {}) const;
  Child start_cli(const Command& arguments, const ChildOptions& options = {}) const;

 private:
  Command cli_command(const Command& arguments) const;

  SupervisorOptions options_;
  TempFolder folder_;
  std::string earlier_logs_;
  std::optional<Child> process_;
};

}  // namespace tuowei2::support
