#include "shape.hpp"

namespace tuowei2::bench {

std::span<const Row> rows() {
  using namespace std::chrono_literals;
  static const std::vector<Row> all{
      {"managed", "128 B, 10,000 keys, 1 group", stream, {}},
      {"managed-fanout", "the same to 3 groups", stream, {.count = 4'000'000, .groups = 3}},
      {"managed-1k", "1 KiB", stream, {.count = 2'000'000, .payload_bytes = 1024}},
      {"managed-hot-key", "one key only", stream, {.keys = 1}},
      {"managed-many-keys", "every key new", stream, {.keys = kEveryKeyNew}},
      {"managed-durable", "fsync: always", stream, {.settings = {{"fsync", "always"}}}},
      {"managed-threads", "handlers on 50 library threads", stream, {.count = 4'000'000, .concurrency = 50}},
      {"managed-catch-up", "drain a backlog from disk", catch_up, {.count = 10'000'000}},
      {"managed-wide",
       "100 senders, 100 groups, 10,000 events",
       stream,
       {.count = 4'000'000, .senders = 100, .groups = 100, .events = 10'000}},
      {"managed-latency",
       "send to handler at 50k/s, idle: spin",
       latency,
       {.count = kNoCount, .duration = 3s, .send_rate = 50'000, .settings = {{"idle", "spin"}}}},
      {"managed-latency-default",
       "default waiting, at 1k/s",
       latency,
       {.count = kNoCount, .duration = 3s, .send_rate = 1000}},
      {"managed-latency-default-50k",
       "default waiting, at 50k/s",
       latency,
       {.count = kNoCount, .duration = 3s, .send_rate = 50'000}},
      {"managed-isolation",
       "a quiet event while another floods a slow group",
       latency_beside_flood,
       {.count = kNoCount, .duration = 2s, .send_rate = 1000}},
      {"flash-sale",
       "2,000/s into a group limited to 300",
       flash_sale,
       {.count = 1500, .concurrency = 50, .send_rate = 2000, .group_rate = 300}},
      {"memory-idle", "the supervisor with no client", memory_with_backlog, {.count = 0, .senders = 0}},
      {"memory-backlog", "with 10M messages for an absent group", memory_with_backlog, {.count = 10'000'000}},
      {"memory-stuck-key",
       "with 5M behind one key, while other keys flow",
       memory_behind_stuck_key,
       {.count = 5'000'000}},
      {"cpu-idle",
       "the supervisor and 100 clients",
       cpu_while_idle,
       {.count = 0, .duration = 3s, .groups = 100}},
      {"cpu-gated",
       "the same, each with a backlog behind a rate limit",
       cpu_while_idle,
       {.count = 1000, .duration = 3s, .groups = 100, .group_rate = 0.01}},
      {"cpu-retrying",
       "the same, each waiting on retries",
       cpu_while_retrying,
       {.count = 100, .duration = 3s, .groups = 100}},
      {"restart-full", "kill -9 to the first delivery, with 7 full segments", restart, {.count = 3'000'000}},
      {"restart-backlog", "the same with a 10M backlog", restart, {.count = 10'000'000, .group_rate = 1000}},
  };
  return all;
}

}  // namespace tuowei2::bench
