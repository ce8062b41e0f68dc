// Senders and consumers that record all that they do. Each message carries the script for its own handler.
#pragma once

#include <atomic>

#include "process/scene/record.hpp"
#include "support/supervisor.hpp"

namespace tuowei2::scene {

using namespace std::chrono_literals;

struct Script {
  Duration work{};             // Each attempt takes this long.
  std::uint32_t failures = 0;  // This many attempts ask for a retry.
  bool fails_until_release = false;
  bool waits_for_release = false;  // The first attempt does.
  bool fatal = false;              // Until it is redriven.
  bool crashes = false;            // Every attempt kills its process.
};

/// One message.
struct Post {
  std::uint64_t key = checker::kNoKey;
  checker::Groups targets = checker::only(0);  // One group, or all that there are.
  Script script;
  std::uint32_t filler_bytes = 0;
  Wait wait = Wait::kAccepted;  // More is waited for by callback.
};

/// A stream of random posts.
struct SenderRole {
  std::uint64_t count = ~std::uint64_t{0};  // For each thread.
  std::uint32_t threads = 1;
  Duration gap{};  // On average, between one thread's posts.
  std::uint32_t keys = 100;
  checker::Groups targets = checker::only(0);
  Duration most_work{};
  std::uint32_t most_filler_bytes = 200;
  /// Some posts are then keyless or large, wait for a higher level, are retried, or are fatal.
  bool varied = false;
  bool may_be_fatal = false;
  /// It stays only a few hundred messages ahead of the handlers, or a loaded machine would never drain them.
  bool keeps_pace = false;
  std::uint64_t seed = 1;
};

struct ConsumerRole {
  checker::Group group = 0;
  std::string name;  // Empty: a unique one.
  std::uint32_t concurrency = 1;
  std::uint32_t weight = 1;
  std::optional<double> rate;
  std::optional<Duration> heartbeat_interval;
  bool polls = false;
  /// It forks a child, which checks that the client refuses it, says "forked", and lives until the release.
  bool forks = false;
};

/// All that a worker process is told, on its standard input.
struct Part {
  std::string record_path;
  checker::Process process = 0;  // Also its instance's number.
  std::variant<SenderRole, ConsumerRole> role;
};

std::string group_name(checker::Group group);
std::vector<std::string> patterns_of(checker::Group group);

/// For one thread.
class Poster {
 public:
  Poster(Client& client, Record& record, checker::Process process);

  /// Records a send that timed out as such. Throws any other failure.
  checker::Message post(const Post& post);
  void flush();
  /// How many of its posts are waiting to be confirmed as handled.
  std::uint32_t unhandled() const { return *unhandled_; }

 private:
  Client& client_;
  Record& record_;
  checker::Process process_;
  checker::Thread thread_;
  /// Callbacks may outlive this.
  std::shared_ptr<std::atomic<std::uint32_t>> unhandled_ = std::make_shared<std::atomic<std::uint32_t>>();
};

/// The message that a payload is, or 0 if it is damaged.
checker::Message message_in(std::string_view payload, std::string_view key);

/// A handler that follows the delivery's script.
Result follow_script(const Delivery& delivery, Record& record, checker::Group group,
                     checker::Process process);

}  // namespace tuowei2::scene
