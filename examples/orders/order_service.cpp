// Announces what happens to orders. It names events, and knows nothing of the services that want them.
#include <iostream>

#include "tuowei2/tuowei2.hpp"

int main() try {
  constexpr int kOrders = 100;
  tuowei2::Client client;

  for (int number = 1; number <= kOrders; ++number) {
    // Every service sees the events of one key in the order that they were sent.
    const std::string order = "ORD-" + std::to_string(number);
    const std::string items = std::to_string(1 + number % 3);
    client.send({.event = "order.created", .payload = items, .key = order});
    client.send(
        {.event = number % 10 == 0 ? "order.cancelled" : "order.paid", .payload = items, .key = order});
  }
  client.flush();  // Now they are in the journal.
  std::cout << "orders:    sent " << 2 * kOrders << " events about " << kOrders << " orders\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "order_service: " << error.what() << '\n';
  return 1;
}
