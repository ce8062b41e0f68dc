// Rows that measure memory, idle CPU and restart time, and time the tools.
#include "stamp.hpp"
#include "support/usage.hpp"
#include "traffic.hpp"

namespace tuowei2::bench {
namespace {

using namespace std::chrono_literals;

/// Samples the supervisor's memory until `done`, and returns the most, in MiB.
double peak_memory_until(Stage& stage, const std::string& what, const std::function<bool()>& done) {
  std::uint64_t peak = 0;
  stage.wait_until(what, [&] {
    const bool last = done();
    peak = std::max(peak, support::memory_bytes(stage.supervisor().process().pid()));
    return last;
  });
  return static_cast<double>(peak) / (1 << 20);
}

/// One instance of each group, on the library's threads.
void start_handlers(Stage& stage, const Traffic& traffic, const Shape& shape,
                    const std::function<Result(const Delivery&)>& handler) {
  for (std::uint32_t group = 0; group < shape.groups; ++group) {
    stage.fork([&](Client& client, Tally& tally) {
      const Subscription instance =
          client.subscribe(traffic.subscription(group), [&](const Delivery& delivery) {
            ++tally.received;
            return handler(delivery);
          });
      stage.wait_for_begin(tally);
      stage.wait_for_end();
    });
  }
}

Result fail_for_long(const Delivery&) { return retry_after(1h); }

Report idle_cpu(Shape shape, Result (*handler)(const Delivery&)) {
  const Duration watched = std::exchange(shape.duration, {});
  Stage stage{shape};
  Traffic traffic{stage, shape};
  start_handlers(stage, traffic, shape, handler);
  traffic.start_senders();
  stage.begin();
  traffic.wait_until_stored();
  for (std::uint64_t seen = kNoCount; seen != stage.totals().received;) {
    seen = stage.totals().received;
    std::this_thread::sleep_for(500ms);
  }
  const Duration before = stage.cpu_time();
  std::this_thread::sleep_for(watched);
  const Duration used = stage.cpu_time() - before;
  stage.end();
  Report report = stage.totals();
  report.figures = {{"cpu_percent", 100 * to_seconds(used) / to_seconds(watched)}};
  return report;
}

}  // namespace

Report memory_with_backlog(const Shape& shape) {
  Stage stage{shape};
  Traffic traffic{stage, shape};
  traffic.start_senders();
  stage.begin();
  const double peak = peak_memory_until(stage, "all is stored", [&] { return traffic.stored(); });
  Report report = stage.totals();
  report.errors += stage.supervisor().group(traffic.group_name(0)).backlog != report.sent ? 1 : 0;
  report.figures = {{"memory_mib", peak}};
  stage.end();
  return report;
}

Report memory_behind_stuck_key(const Shape& shape) {
  constexpr std::uint64_t kStuckForEachFlowing = 10;
  Stage stage{shape};
  const Traffic traffic{stage, shape};
  start_handlers(stage, traffic, shape, [](const Delivery& delivery) {
    return delivery.key() == "stuck" ? fail_for_long(delivery) : ack();
  });
  const Tally& sender = stage.fork([&](Client& client, Tally& tally) {
    const std::string event = traffic.event_name(0);
    const std::string payload(shape.payload_bytes, '.');
    stage.wait_for_begin(tally);
    for (std::uint64_t stuck = 1; stuck <= shape.count; ++stuck, ++tally.sent) {
      client.send({.event = event, .payload = payload, .key = "stuck"});
      if (stuck % kStuckForEachFlowing != 0) continue;
      client.send(
          {.event = event, .payload = payload, .key = std::to_string(stuck % std::max(shape.keys, 1U))});
      ++tally.sent;
    }
    client.flush();
  });
  stage.begin();
  const double peak = peak_memory_until(stage, "the other keys have drained", [&] {
    return sender.finished && stage.supervisor().group(traffic.group_name(0)).backlog == shape.count;
  });
  stage.end();
  Report report = stage.totals();
  report.figures = {{"memory_mib", peak}};
  return report;
}

Report cpu_while_idle(const Shape& shape) {
  return idle_cpu(shape, [](const Delivery&) { return ack(); });
}

Report cpu_while_retrying(const Shape& shape) { return idle_cpu(shape, fail_for_long); }

Report restart(const Shape& shape) {
  Stage stage{shape};
  Traffic traffic{stage, shape};
  traffic.start_consumers();
  traffic.start_senders();
  stage.begin();
  traffic.wait_until_stored();
  // Without a backlog, the first delivery is of a message that is sent while the supervisor is down.
  Traffic late{stage, {.count = 1}, "late"};
  if (shape.group_rate == 0) {
    traffic.wait_until_settled();
    late.start_consumers();
    late.start_senders();
  }
  stage.wait_until_ready();
  const double journal_mib = static_cast<double>(stage.supervisor().snapshot().journal.bytes) / (1 << 20);

  stage.supervisor().kill();
  stage.begin();
  std::this_thread::sleep_for(200ms);  // What was handed over ahead must not pass for a new delivery.
  const std::uint64_t before = stage.totals().received;
  const Instant launched = os::steady_now();
  stage.supervisor().launch();
  const double peak =
      peak_memory_until(stage, "a delivery comes", [&] { return stage.totals().received > before; });
  const double seconds = to_seconds(os::steady_now() - launched);
  stage.end();
  Report report = stage.totals();
  report.figures = {{"restart_seconds", seconds}, {"memory_mib", peak}, {"journal_mib", journal_mib}};
  return report;
}

Report tool_times(const Shape& shape) {
  Shape counted = shape;
  counted.duration = {};  // Every message is sent, so that there is something to find.
  constexpr std::uint64_t kDeadLetters = 10'000;
  const std::uint64_t dead_every = std::max<std::uint64_t>(shape.count / kDeadLetters, 1);
  Stage stage{shape};
  Traffic traffic{stage, counted};
  start_handlers(stage, traffic, shape, [&](const Delivery& delivery) {
    return delivery.id() % dead_every == 0 && !delivery.redriven() ? fatal() : ack();
  });
  traffic.start_senders();
  stage.begin();
  traffic.wait_until_stored();
  support::Supervisor& supervisor = stage.supervisor();
  const std::string group = traffic.group_name(0);
  const auto drain = [&] {
    stage.wait_until("all is settled", [&] { return supervisor.group(group).backlog == 0; });
  };
  drain();

  Report report;
  const auto time = [&](std::string_view figure, const std::function<support::Finished()>& run) {
    const Instant began = os::steady_now();
    if (const support::Finished finished = run(); finished.status != 0)
      throw Error{TUOWEI2_SYSTEM, finished.err};
    report.figures.emplace_back(figure, (os::steady_now() - began).count());
  };
  const std::string key{key_text(0).data(), sizeof(KeyText)};
  const std::string oldest = std::to_string(supervisor.snapshot().journal.first_id);
  time("trace_by_key_ns", [&] { return supervisor.cli({"trace", "--key", key}); });
  time("trace_by_id_ns", [&] { return supervisor.cli({"trace", "--id", oldest}); });
  time("group_info_ns", [&] { return supervisor.cli({"group", "info", group}); });
  time("redrive_and_drain_ns", [&] {
    support::Finished finished = supervisor.cli({"dead", "redrive", group, "--force"});
    drain();
    return finished;
  });
  stage.end();
  time("journal_verify_ns",
       [&] { return support::run_cli({"journal", "verify", "--persist-dir", supervisor.persist_dir()}); });
  Report totals = stage.totals();
  totals.figures = std::move(report.figures);
  return totals;
}

}  // namespace tuowei2::bench
