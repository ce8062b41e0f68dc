#include "process/scene/storm.hpp"

#include <csignal>
#include <random>

#include "os/wait.hpp"

namespace tuowei2::scene {
namespace {

constexpr checker::Group kShared = 0;  // Has several instances, and a limit on how many handlers run.
constexpr checker::Group kPolled = 1;
constexpr checker::Group kAbsent = 2;  // Gets a trickle, and has no instance until the end.
constexpr std::uint32_t kSharedConcurrency = 10;
constexpr Duration kHeartbeatInterval = 150ms;

enum class Blow : std::uint8_t { kKillClient, kKillSupervisor, kStop, kClose };

class Weather {
 public:
  Weather(Scene& scene, const Storm& storm) : scene_{scene}, storm_{storm}, random_{storm.seed} {}

  checker::Verdict run() {
    const GroupSettings settings{.max_retry = kUnlimited, .backoff = 1ms};
    GroupSettings limited = settings;
    limited.limits.concurrency = kSharedConcurrency;
    scene_.record().add(checker::Limit{checker::Limit::Scope::kGroup, kShared, 0, 0, kSharedConcurrency});
    scene_.create_group(kShared, limited);
    scene_.create_group(kPolled, settings);
    scene_.create_group(kAbsent, settings);
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) fill(seat);
    let_traffic_flow();

    for (const Blow blow : shuffled_blows()) {
      // Mostly at once, to hit start-up and recovery; now and then only when all runs again.
      one_in(4) ? let_traffic_flow() : std::this_thread::sleep_for(random_time(one_in(2) ? 10ms : 60ms));
      resume_those_due();
      deal(blow);
    }
    resume_those_due(kNever);
    let_traffic_flow();
    scene_.start(ConsumerRole{.group = kAbsent, .concurrency = 4});
    return scene_.finish();
  }

 private:
  struct Seat {
    std::variant<SenderRole, ConsumerRole> role;
    Worker* worker = nullptr;
    Instant stopped_until = kNever;  // kNever while it runs.
  };

  static SenderRole sender(checker::Group group, Duration gap, std::uint32_t keys, std::uint32_t threads) {
    return {.threads = threads,
            .gap = gap,
            .keys = keys,
            .targets = checker::only(group),
            .most_work = 2ms,
            .most_filler_bytes = 1000,
            .varied = group != kAbsent,
            .may_be_fatal = true,
            .keeps_pace = group != kAbsent};
  }

  ConsumerRole consumer(ConsumerRole role) const {
    // Without stops, nothing may be evicted, however loaded the machine is.
    if (storm_.stops != 0) role.heartbeat_interval = kHeartbeatInterval;
    return role;
  }

  bool one_in(std::uint64_t odds) { return random_() % odds == 0; }
  Duration random_time(Duration most) { return Duration{random_() % most.count()}; }

  std::vector<Blow> shuffled_blows() {
    std::vector<Blow> blows(storm_.client_kills, Blow::kKillClient);
    blows.insert(blows.end(), storm_.supervisor_kills, Blow::kKillSupervisor);
    blows.insert(blows.end(), storm_.stops, Blow::kStop);
    blows.insert(blows.end(), storm_.closes, Blow::kClose);
    std::ranges::shuffle(blows, random_);
    return blows;
  }

  void fill(std::size_t place) {
    Seat& seat = seats_[place];
    if (seat.worker != nullptr) scene_.forget(*seat.worker);
    if (auto* role = std::get_if<SenderRole>(&seat.role)) role->seed = random_();
    const auto start = [&](const auto& role) { return &scene_.start(role, {.waits_until_ready = false}); };
    seat.worker = std::visit(start, seat.role);
    seat.stopped_until = kNever;
  }

  void resume_those_due(Instant now = os::steady_now()) {
    for (Seat& seat : seats_) {
      if (seat.stopped_until == kNever || seat.stopped_until > now) continue;
      scene_.resume(*seat.worker);
      seat.stopped_until = kNever;
    }
  }

  void let_traffic_flow() {
    constexpr std::uint64_t kRuns = 100;
    scene_.supervisor().wait_until_ready();
    const std::uint64_t before = scene_.record().count<checker::Ended>();
    scene_.wait_until("traffic flows", [&] {
      resume_those_due();
      return scene_.record().count<checker::Ended>() >= before + kRuns;
    });
  }

  void deal(Blow blow) {
    if (blow == Blow::kKillSupervisor) {
      scene_.kill_supervisor();
      if (one_in(4)) std::this_thread::sleep_for(random_time(50ms));
      return scene_.supervisor().launch();
    }
    const Duration stop_time = random_time(5 * kHeartbeatInterval);
    if (blow == Blow::kStop && one_in(4)) {
      scene_.supervisor().process().stop();
      std::this_thread::sleep_for(stop_time);
      return scene_.supervisor().process().signal(SIGCONT);
    }
    const std::size_t place = random_() % seats_.size();
    Seat& seat = seats_[place];
    if (blow == Blow::kStop) {
      scene_.stop(*seat.worker);
      seat.stopped_until = os::steady_now() + stop_time;
      return;
    }
    if (blow == Blow::kClose) {
      resume_those_due(kNever);  // It may have to wait for the others.
      scene_.close(*seat.worker);
    } else {
      scene_.kill(*seat.worker);
    }
    fill(place);
  }

  Scene& scene_;
  Storm storm_;
  std::mt19937_64 random_;
  std::vector<Seat> seats_{
      {sender(kShared, 1ms, 200, 2)},
      {sender(kShared, 2ms, 3, 1)},
      {sender(kPolled, 1ms, 20, 1)},
      {sender(kAbsent, 20ms, 10, 1)},
      {consumer({.group = kShared, .concurrency = 8})},
      {consumer({.group = kShared, .name = "same-name", .concurrency = 4, .weight = 2})},
      {consumer({.group = kShared})},
      {consumer({.group = kPolled, .polls = true})},
  };
};

}  // namespace

support::Keys storm_keys() {
  return {{"segment-size", "256KB"},
          {"keep-segments", "2"},
          {"max-payload", "200KB"},
          {"fsync-interval", "20ms"}};
}

checker::Verdict weather(Scene& scene, const Storm& storm) { return Weather{scene, storm}.run(); }

}  // namespace tuowei2::scene
