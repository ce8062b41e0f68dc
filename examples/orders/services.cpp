// Three services that react to orders: `services inventory|points|reports`. Each runs until SIGTERM or
// Ctrl-C, then prints what it got.
#include <atomic>
#include <charconv>
#include <iostream>
#include <map>

#include "tuowei2/tuowei2.hpp"

namespace {

using tuowei2::Delivery;

/// Returns once the running handlers have finished and their results are stored.
void serve(tuowei2::Subscription subscription) { tuowei2::run_until_stopped(subscription); }

/// A payload that this cannot read becomes a dead letter.
std::optional<int> item_count(std::string_view payload) {
  int items = 0;
  const auto [end, error] = std::from_chars(payload.begin(), payload.end(), items);
  return error == std::errc{} && end == payload.end() ? std::optional{items} : std::nullopt;
}

/// Eight handlers at once, but never two for one order.
void inventory(tuowei2::Client& client) {
  std::atomic<int> events = 0;
  std::atomic<int> reserved = 0;
  serve(client.subscribe(
      {.group = "inventory", .events = {"order.created", "order.cancelled"}, .concurrency = 8},
      tuowei2::typed(item_count, [&](int items, const Delivery& delivery) {
        ++events;
        reserved += delivery.event() == "order.created" ? items : -items;
      })));
  std::cout << "inventory: got " << events << " events and reserved " << reserved << " items\n";
}

void points(tuowei2::Client& client) {
  int events = 0;
  int awarded = 0;
  serve(client.subscribe({.group = "points", .events = {"order.paid"}},
                         tuowei2::typed(item_count, [&](int items) {
                           ++events;
                           awarded += 10 * items;
                         })));
  std::cout << "points:    got " << events << " events and awarded " << awarded << " points\n";
}

/// Its backlog waits on disk, and slows neither the sender nor the other services.
void reports(tuowei2::Client& client) {
  constexpr double kPerSecond = 100;
  std::map<std::string, int> counts;
  std::vector<std::chrono::steady_clock::time_point> starts;
  serve(client.subscribe({.group = "reports", .events = {"order.*"}, .rate = kPerSecond},
                         [&](const Delivery& delivery) {
                           ++counts[std::string{delivery.event()}];
                           starts.push_back(std::chrono::steady_clock::now());
                         }));
  std::cout << "reports:   got " << starts.size() << " events";
  for (const auto& [event, count] : counts) std::cout << ", " << count << ' ' << event;
  if (!starts.empty())
    std::cout << ", in " << (starts.back() - starts.front()) / std::chrono::milliseconds{1} << " ms";
  std::cout << " (limited to " << kPerSecond << " a second)\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(tuowei2::Client&)> services{
      {"inventory", inventory}, {"points", points}, {"reports", reports}};
  if (argc != 2 || !services.contains(argv[1])) {
    std::cerr << "usage: services inventory|points|reports\n";
    return 2;
  }
  tuowei2::catch_stop_signals();  // Before any handler can start.
  tuowei2::Client client;
  services.at(argv[1])(client);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "services: " << error.what() << '\n';
  return 1;
}
