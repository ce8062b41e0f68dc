// What the direct lane's tests share.
#pragma once

#include <gmock/gmock.h>

#include <mutex>

#include "os/wait.hpp"
#include "support/supervisor.hpp"

namespace tuowei2::direct_tests {

using namespace std::chrono_literals;
using support::Child;
using support::kPatience;
using support::wait_until;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr std::size_t kSmallRing = layout::kMinDirectRingBytes;

/// Its length and every byte follow from its sequence number.
inline std::string payload_for(std::uint64_t sequence) {
  std::string payload(sequence * 37 % 701, static_cast<char>('a' + sequence % 26));
  return payload;
}

/// `<code>: <message>`, or nothing if it does not throw.
inline std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& failure) {
    return std::to_string(failure.code()) + ": " + failure.what();
  }
  return "";
}

inline auto fails_with(tuowei2_code code, const std::string& text) {
  return AllOf(testing::StartsWith(std::to_string(code) + ": "), HasSubstr(text));
}

/// A subscriber that writes down all that it is told, as `event#sequence=payload` and `event joined`.
class Listener {
 public:
  Listener(Client& client, DirectSubscribeOptions options) {
    options.on_notice = [this](const DirectNotice& notice) {
      constexpr std::array kWords{" joined", " left", " died", " damaged"};
      heard_.push_back(std::string{notice.publisher.event()} + kWords.at(notice.change - 1));
    };
    poller = client.subscribe_direct(options);
  }

  /// Waits for at least `count` more.
  std::vector<std::string> hear(std::size_t count) {
    wait_until("the listener has heard enough", [&] {
      poller.poll([&](const DirectMessage& message) {
        heard_.push_back(std::string{message.event()} + "#" + std::to_string(message.sequence()) + "=" +
                         std::string{message.payload()});
      });
      return heard_.size() >= count;
    });
    return std::exchange(heard_, {});
  }

  DirectPoller poller;

 private:
  std::vector<std::string> heard_;
};

/// Reads one publisher of payload_for() until it has gone, and checks each message and each gap.
class Auditor {
 public:
  Auditor(Client& client, DirectMode mode)
      : poller_{client.subscribe_direct(
            {.events = {"md.>"}, .mode = mode, .on_notice = [this](const DirectNotice& notice) {
               last_change = notice.change;
               missed += notice.missed;
             }})} {}

  std::size_t poll(Duration timeout) {
    const auto check = [&](const DirectMessage& message) {
      missed += message.missed();
      ++read;
      faults +=
          message.sequence() != read + missed || message.payload() != payload_for(read + missed) ? 1 : 0;
    };
    return poller_.poll(check, 4096, timeout);
  }

  void read_to_end() {
    const Instant deadline = os::steady_now() + kPatience;
    while (last_change == TUOWEI2_DIRECT_JOINED && os::steady_now() < deadline) poll(1s);
  }

  std::uint64_t read = 0;
  std::uint64_t missed = 0;
  std::uint64_t faults = 0;
  tuowei2_direct_change last_change = TUOWEI2_DIRECT_JOINED;

 private:
  DirectPoller poller_;
};

class Direct : public testing::Test {
 protected:
  explicit Direct(support::Keys keys = {}) : supervisor_{{.keys = std::move(keys)}} {}

  void TearDown() override {
    if (supervisor_.running()) supervisor_.stop();
  }

  /// Patient enough for a loaded machine. It starts no thread until it is used.
  Client make_client() {
    Config config = supervisor_.client_config({{"connect-timeout-ms", "30000"}, {"send-timeout", "60s"}});
    config.on_log([this](tuowei2_log_level, std::string_view line) {
      const std::lock_guard lock{log_mutex_};
      log_.append(line).append("\n");
    });
    return Client{config};
  }

  void wait_for_client_log(const std::string& text) {
    wait_until("a client logs " + text, [&] {
      const std::lock_guard lock{log_mutex_};
      return log_.find(text) != std::string::npos;
    });
  }

  /// Call before this process has a publisher or a subscriber. `body` ends by calling stand_by(), or
  /// returning.
  Child fork_client(const std::function<void(Client&)>& body) {
    return Child::fork([&] {
      Client client = make_client();
      body(client);
    });
  }

  static void stand_by() { std::this_thread::sleep_for(2 * kPatience); }

  /// Subscribes as "idler" and never reads.
  Child fork_idler() {
    return fork_client([](Client& client) {
      const DirectPoller idler = client.subscribe_direct({.events = {"md.>"}, .name = "idler"});
      stand_by();
    });
  }

  DirectPublisher publish(std::size_t subscribers, const std::string& event = "md.a") {
    DirectPublisher publisher = client_.publish_direct({.event = event, .ring_bytes = kSmallRing});
    EXPECT_TRUE(publisher.wait_for_subscribers(subscribers, kPatience));
    return publisher;
  }

  static Status fill(DirectPublisher& publisher) {
    Status status;
    for (std::size_t count = 0; count < kSmallRing && status; ++count) {
      status = publisher.try_send(payload_for(publisher.sent() + 1));
    }
    return status;
  }

  std::mutex log_mutex_;
  std::string log_;
  support::Supervisor supervisor_;
  Client client_ = make_client();
};

}  // namespace tuowei2::direct_tests
