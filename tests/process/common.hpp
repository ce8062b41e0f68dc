// What the tests with real processes share.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <mutex>

#include "os/wait.hpp"
#include "process/scene/storm.hpp"

namespace tuowei2::scene {

using support::kPatience;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// A sanitizer makes everything several times slower.
constexpr std::uint32_t scaled(std::uint32_t count) { return kSanitized ? std::max(count / 10, 1U) : count; }

/// A test that a timeout does not expire must wait that timeout out, so it cannot have kPatience. It assumes
/// instead that a thread which is ready to run does so within this time.
inline constexpr Duration kLongestStall = 3s;
/// An instance is evicted two intervals after the beat that it misses.
inline constexpr Duration kSafeHeartbeat = kLongestStall / 2;

inline constexpr SendOptions kStored{.wait = Wait::kStored};
inline constexpr SendOptions kDurable{.wait = Wait::kDurable};
inline constexpr SendOptions kHandled{.wait = Wait::kHandled};

/// Fails the test unless a supervisor that is still there exits cleanly, and shows its log after a failure.
class TestScene : public Scene {
 public:
  using Scene::Scene;
  ~TestScene();

  /// Fails the test unless finish() finds nothing wrong.
  checker::Verdict expect_sound(const checker::Rules& rules = {});

  void create(const std::string& group, const std::vector<std::string>& patterns,
              const GroupSettings& settings = {});
  void set(const std::string& group, const GroupSettings& settings);
  GroupSnapshot state(const std::string& group) { return supervisor().group(group); }
  void wait_for_starts(std::uint64_t count);
  void wait_for_ends(std::uint64_t count);
};

/// A copy of what a handler was given.
struct Letter {
  std::uint64_t id;
  std::string event;
  std::string key;
  std::string payload;
  std::string trace_id;
  std::uint32_t retry_count;
  bool redriven;
  Instant arrived;
};

/// Collects deliveries from any thread. Declare it before its subscription.
class Inbox {
 public:
  void add(const Delivery& delivery);
  /// One that adds and acks.
  auto handler() {
    return [this](const Delivery& delivery) { add(delivery); };
  }

  std::size_t size() const;
  /// All that came, once there are at least `count`.
  std::vector<Letter> letters(std::size_t count = 0) const;
  std::vector<std::string> payloads(std::size_t count = 0) const;

 private:
  mutable std::mutex mutex_;
  std::vector<Letter> letters_;
};

/// What `action` throws as an Error; ok() if it does not.
Status failure_of(const std::function<void()>& action);

/// Matches a Status with this code, whose message has this text.
testing::Matcher<const Status&> fails_with(tuowei2_code code, const std::string& text = "");

}  // namespace tuowei2::scene

namespace tuowei2 {
inline std::ostream& operator<<(std::ostream& out, const Status& status) {
  return out << "code " << status.code() << ": " << status.message();
}
}  // namespace tuowei2
