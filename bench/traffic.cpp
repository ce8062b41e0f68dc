#include "traffic.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>

#include <thread>

#include "stamp.hpp"

namespace tuowei2::bench {
namespace {

using namespace std::chrono_literals;

/// Sleeping is not exact, so the last stretch is spent spinning. Only with no time to sleep does it yield,
/// for the consumer's sake: a yield can hand any busy process a whole time slice, and the send would be late.
/// Nor does it yield once the core could not be back in time.
void wait_until_due(Instant due) {
  constexpr Duration kSleepError = 150us;
  constexpr Duration kYieldAndReturn = 6us;
  const bool sleeps = due - os::steady_now() > 2 * kSleepError;
  if (sleeps) std::this_thread::sleep_until(due - kSleepError);
  while (!sleeps && due - os::steady_now() > kYieldAndReturn) sched_yield();
  while (os::steady_now() < due) os::relax();
}

void note_arrival(std::span<Instant> arrivals, std::uint64_t number) {
  if (number - 1 < arrivals.size()) arrivals[number - 1] = os::steady_now();
}

}  // namespace

Traffic::Traffic(Stage& stage, const Shape& shape, std::string name)
    : stage_{stage}, shape_{shape}, name_{std::move(name)} {
  for (std::uint32_t group = 0; group < shape.groups; ++group) {
    stage.supervisor().command(control::CreateGroup{group_name(group), subscription(group).events});
  }
}

std::string Traffic::group_name(std::uint32_t group) const { return fmt::format("{}{}", name_, group); }

std::string Traffic::event_name(std::uint32_t event) const {
  if (shape_.events == 1) return name_ + ".created";
  return fmt::format("{}.e{}", group_name(event % shape_.groups), event);
}

SubscribeOptions Traffic::subscription(std::uint32_t group) const {
  SubscribeOptions options{.group = group_name(group),
                           .events = {(shape_.events == 1 ? name_ : group_name(group)) + ".*"}};
  if (shape_.concurrency != 0) options.concurrency = shape_.concurrency;
  if (shape_.group_rate != 0) options.group_rate = shape_.group_rate;
  return options;
}

void Traffic::start_senders() {
  if (shape_.senders_share_client) {
    senders_.push_back(&stage_.fork([&](Client& client, Tally& tally) {
      std::vector<std::jthread> threads;
      threads.reserve(shape_.senders);
      for (std::uint32_t sender = 0; sender < shape_.senders; ++sender) {
        threads.emplace_back([&, sender] { send(client, tally, sender); });
      }
    }));
    return;
  }
  for (std::uint32_t sender = 0; sender < shape_.senders; ++sender) {
    senders_.push_back(&stage_.fork([&](Client& client, Tally& tally) { send(client, tally, sender); }));
  }
}

void Traffic::start_consumers(std::span<Instant> arrivals) {
  const auto consume = shape_.concurrency == 0 ? &Traffic::poll : &Traffic::handle_on_threads;
  for (std::uint32_t group = 0; group < shape_.groups; ++group) {
    consumers_.push_back(&stage_.fork(
        [&](Client& client, Tally& tally) { (this->*consume)(client, tally, group, arrivals); }));
  }
}

void Traffic::send(Client& client, Tally& tally, std::uint32_t sender) const {
  // Messages are made a round ahead of their sends, because a copy of bytes that were only just written has
  // to wait for every earlier store. Each is still sent singly.
  constexpr std::size_t kRoundBytes = 4096;
  const std::size_t size = shape_.payload_bytes;
  const std::size_t round =
      shape_.send_rate != 0 ? 1 : std::max<std::size_t>(1, kRoundBytes / std::max(size, 64UL));
  std::string payloads(round * size, '.');
  const std::size_t key_bytes = shape_.key_bytes;
  std::string key_texts(round * key_bytes, 'k');
  std::vector<std::string> events(shape_.events);
  for (std::uint32_t event = 0; event < shape_.events; ++event) events[event] = event_name(event);
  std::vector<Message> messages(round);
  for (std::size_t i = 0; i < round; ++i) {
    messages[i].payload = {payloads.data() + i * size, size};
    if (shape_.keys != 0) messages[i].key = {key_texts.data() + i * key_bytes, key_bytes};
    messages[i].headers.assign(shape_.headers, {"x-header", "a value of some length"});
  }

  const std::uint64_t count =
      shape_.count / shape_.senders + (sender < shape_.count % shape_.senders ? 1 : 0);
  const std::uint32_t first_key = sender * keys_per_sender(shape_);
  const std::uint32_t end_key = first_key + keys_per_sender(shape_);
  std::uint32_t key = first_key;
  std::size_t event = std::size_t{sender} * shape_.events / shape_.senders;

  prctl(PR_SET_TIMERSLACK, 1);
  client.connect();
  const Instant began = stage_.wait_for_begin(tally);
  std::uint64_t sent = 0;
  while (sent < count && !stage_.ending()) {
    if (shape_.duration != 0s && os::steady_now() - began > shape_.duration) break;
    const std::size_t due = std::min<std::uint64_t>(round, count - sent);
    for (std::size_t i = 0; i < due; ++i) {
      write_stamp({payloads.data() + i * size, size}, {sent + i + 1, key});
      std::memcpy(key_texts.data() + i * key_bytes, key_text(key).data(), sizeof(KeyText));
      messages[i].event = events[event];
      if (++key == end_key) key = first_key;
      if (++event == events.size()) event = 0;
    }
    if (shape_.send_rate != 0) wait_until_due(began + due_after(shape_, sent + 1));
    for (std::size_t i = 0; i < due; ++i) client.send(messages[i]);
    sent += due;
    if (shape_.senders_share_client) {
      tally.sent += due;
    } else {
      tally.sent.store(sent, std::memory_order_relaxed);
    }
  }
  client.flush();
  tally.number_sum += size < kLeastStampedBytes ? sent : sent * (sent + 1) / 2;
}

void Traffic::poll(Client& client, Tally& tally, std::uint32_t group, std::span<Instant> arrivals) const {
  Inspector inspector{shape_};
  std::uint64_t received = 0;
  std::uint64_t number_sum = 0;
  const auto handler = [&](const Delivery& delivery) {
    const std::uint64_t number = inspector.inspect(delivery.payload());
    if (number == 0) ++tally.errors;
    number_sum += number;
    note_arrival(arrivals, number);
  };
  std::uint64_t failed = 0;
  const auto fail_some = [&](const Delivery& delivery) {
    if (delivery.id() % shape_.retry_every == 0 && delivery.retry_count() == 0) {
      ++failed;
      return retry_after(1ms);
    }
    handler(delivery);
    return ack();
  };
  Poller poller = client.subscribe(subscription(group));
  stage_.wait_for_begin(tally);
  while (!stage_.ending()) {
    received +=
        shape_.retry_every == 0 ? poller.poll(handler, 1024, 100ms) : poller.poll(fail_some, 1024, 100ms);
    tally.number_sum.store(number_sum, std::memory_order_relaxed);
    tally.received.store(received - failed, std::memory_order_release);
  }
}

void Traffic::handle_on_threads(Client& client, Tally& tally, std::uint32_t group,
                                std::span<Instant> arrivals) const {
  Inspector inspector{shape_};
  const auto handler = [&](const Delivery& delivery) {
    const std::uint64_t number = inspector.inspect(delivery.payload());
    if (number == 0) ++tally.errors;
    note_arrival(arrivals, number);
    tally.number_sum += number;
    ++tally.received;
  };
  const Subscription instance = client.subscribe(subscription(group), handler);
  stage_.wait_for_begin(tally);
  stage_.wait_for_end();
}

bool Traffic::stored() const {
  return std::ranges::all_of(senders_, [](const Tally* sender) { return sender->finished.load(); });
}

void Traffic::wait_until_stored() {
  stage_.wait_until("all is stored", [&] { return stored(); });
}

void Traffic::wait_until_settled() {
  wait_until_stored();
  stage_.wait_until("all is received", [&] { return received() >= sent() * copies(); });
  stage_.wait_until("all is acked", [&] {
    return std::ranges::all_of(stage_.supervisor().snapshot().groups, [&](const GroupSnapshot& group) {
      return group.backlog == 0 || !group.name.starts_with(name_);
    });
  });
  // An operator's change is answered once it is on disk, and so is all before it.
  stage_.supervisor().command(control::CreateGroup{"after-" + name_, {"nothing"}});
}

Report Traffic::verified_totals() const {
  Report report{sent(), received(), sum(consumers_, &Tally::errors)};
  if (report.received != report.sent * copies() ||
      sum(consumers_, &Tally::number_sum) != sum(senders_, &Tally::number_sum) * copies()) {
    ++report.errors;
  }
  return report;
}

std::uint64_t Traffic::sum(const std::vector<const Tally*>& tallies,
                           std::atomic<std::uint64_t> Tally::* count) {
  std::uint64_t total = 0;
  for (const Tally* tally : tallies) total += tally->*count;
  return total;
}

}  // namespace tuowei2::bench
