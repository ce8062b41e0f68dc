// Rows in which one sender keeps a set pace, and each arrival is timed.
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "stamp.hpp"
#include "traffic.hpp"

namespace tuowei2::bench {
namespace {

/// Turns a time into a count, so that a stalled sender still sends all that was due.
Shape counted(Shape shape) {
  if (shape.send_rate == 0 || shape.senders != 1 || shape.groups != 1 ||
      shape.payload_bytes < kLeastStampedBytes) {
    throw Error{TUOWEI2_INVALID, "a paced row needs a rate, one sender, one group and a size of at least 24"};
  }
  if (shape.duration != Duration::zero()) {
    shape.count =
        std::min(shape.count, static_cast<std::uint64_t>(to_seconds(shape.duration) * shape.send_rate) + 1);
  }
  shape.duration = {};
  return shape;
}

struct PacedRun {
  PacedRun(Stage& stage, const Shape& given) : shape{counted(given)}, times{shape.count} {
    std::ranges::fill(times.all(), Instant{});
    Traffic traffic{stage, shape};
    traffic.start_consumers(times.all());
    traffic.start_senders();
    began = stage.begin();
    traffic.wait_until_settled();
    took = os::steady_now() - began;
    stage.end();
    report = traffic.verified_totals();
  }

  /// From when each send was due, so that a stall counts against every message that it held up.
  void add_percentiles() {
    std::vector<Duration> delays;
    for (const Instant arrival : times.all())
      delays.push_back(arrival - began - due_after(shape, delays.size() + 1));
    bench::add_percentiles(report, delays);
  }

  Shape shape;
  Shared<Instant> times;
  Instant began;
  Duration took{};
  Report report;
};

}  // namespace

void add_percentiles(Report& report, std::span<Duration> times) {
  std::ranges::sort(times);
  for (const auto& [name, thousandths] : {std::pair{"p50_ns", 500}, {"p99_ns", 990}, {"p999_ns", 999}}) {
    report.figures.emplace_back(name, times[times.size() * thousandths / 1000].count());
  }
  report.figures.emplace_back("worst_ns", times.back().count());
}

Report latency(const Shape& shape) {
  Stage stage{shape};
  PacedRun run{stage, shape};
  run.add_percentiles();
  return run.report;
}

Report latency_beside_flood(const Shape& shape) {
  Stage stage{shape};
  Traffic slow{stage, {.group_rate = 300}, "flood"};
  slow.start_consumers();
  const Tally& flooder = stage.fork([&](Client& client, Tally& tally) {
    // It gives way on a core that it shares with the quiet pair, or we would only be timing the scheduler.
    const sched_param none{};
    if (sched_setscheduler(0, SCHED_IDLE, &none) != 0) os::throw_errno("lower the flood's priority");
    const std::string event = slow.event_name(0);
    std::string payload(Shape{}.payload_bytes, '.');
    client.connect();
    stage.wait_for_begin(tally);
    for (std::uint64_t number = 1; !stage.ending();) {
      const Stamp stamp{number, number % Shape{}.keys};
      const KeyText key = key_text(static_cast<std::uint32_t>(stamp.key));
      write_stamp(payload, stamp);
      if (client.try_send({.event = event, .payload = payload, .key = {key.data(), key.size()}})) {
        tally.sent.store(number++, std::memory_order_relaxed);
      } else {
        sched_yield();
      }
    }
  });
  PacedRun run{stage, shape};
  run.add_percentiles();
  run.report.errors = std::max(run.report.errors, stage.totals().errors);
  run.report.figures.emplace_back("flood_per_second",
                                  static_cast<double>(flooder.sent) / to_seconds(run.took));
  return run.report;
}

Report latency_beside_compaction(const Shape& shape) {
  Shape kept_short = shape;
  kept_short.settings.emplace_back("keep-segments", "1");
  Stage stage{kept_short};
  Traffic pinning{stage, {.count = kNoCount, .send_rate = 100}, "absent"};
  pinning.start_senders();
  PacedRun run{stage, kept_short};
  run.add_percentiles();
  const auto is_packed = [](const std::string& path) { return path.find("/packed-") != std::string::npos; };
  run.report.figures.emplace_back(
      "packed_segments",
      std::ranges::count_if(support::list_folder(stage.supervisor().persist_dir()), is_packed));
  return run.report;
}

Report latency_beside_writeback(const Shape& shape) {
  Stage stage{shape};
  const auto tail = os::Descriptor::checked(
      open((stage.supervisor().persist_dir() + "/tail").c_str(), O_RDONLY | O_CLOEXEC), "open the tail");
  stage.fork([&](Client&, Tally& tally) {
    for (stage.wait_for_begin(tally); !stage.ending();
         std::this_thread::sleep_for(std::chrono::milliseconds{250})) {
      if (fdatasync(tail.get()) != 0) os::throw_errno("write the tail back");
    }
  });
  PacedRun run{stage, shape};
  run.add_percentiles();
  return run.report;
}

Report round_trip(const Shape& shape) {
  Stage stage{shape};
  Traffic traffic{stage, shape};
  traffic.start_consumers();
  const Shared<Duration> times{shape.count};
  const Tally& sender = stage.fork([&](Client& client, Tally& tally) {
    const std::string event = traffic.event_name(0);
    std::string payload(shape.payload_bytes, '.');
    client.connect();
    stage.wait_for_begin(tally);
    for (Duration& time : times.all()) {
      write_stamp(payload, {tally.sent + 1, 0});
      const Instant began = os::steady_now();
      client.send({.event = event, .payload = payload, .key = "one"}, {.wait = shape.wait});
      time = os::steady_now() - began;
      ++tally.sent;
    }
  });
  stage.begin();
  stage.wait_until("all is received",
                   [&] { return sender.finished && traffic.received() >= shape.count * shape.groups; });
  stage.end();
  Report report = stage.totals();
  add_percentiles(report, times.all());
  return report;
}

Report flash_sale(const Shape& shape) {
  Stage stage{shape};
  PacedRun run{stage, shape};
  const std::span<Instant> starts = run.times.all();
  std::ranges::sort(starts);
  std::ptrdiff_t busiest = 0;
  for (auto start = starts.begin(); start != starts.end(); ++start) {
    busiest = std::max(busiest, std::ranges::lower_bound(starts, *start + std::chrono::seconds{1}) - start);
  }
  const double seconds = to_seconds(starts.back() - run.began - due_after(shape, 1));
  run.report.figures = {{"per_second", static_cast<double>(starts.size()) / seconds},
                        {"busiest_second", busiest},
                        {"seconds", seconds}};
  return run.report;
}

}  // namespace tuowei2::bench
