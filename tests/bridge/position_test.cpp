// The dedup positions that import relies on.
#include "bridge/host.hpp"

namespace tuowei2::support {
namespace {

bool is_repeat(Client& client, const std::string& position) {
  return client.send({.event = "e", .dedup_id = "tuowei2-at:" + position}, {.wait = Wait::kStored}).duplicate;
}

TEST(Positions, one_repeats_only_if_neither_its_number_nor_its_time_is_new) {
  const Supervisor supervisor;
  Client client{supervisor.client_config()};
  EXPECT_FALSE(is_repeat(client, "s:5:100"));
  EXPECT_TRUE(is_repeat(client, "s:5:100"));
  EXPECT_TRUE(is_repeat(client, "s:4:90"));
  EXPECT_FALSE(is_repeat(client, "other:s:4:90"));
  EXPECT_FALSE(is_repeat(client, "s:6:50")) << "the source's clock went back";
  EXPECT_TRUE(is_repeat(client, "s:5:100"));
  EXPECT_FALSE(is_repeat(client, "s:1:101")) << "its numbers started again";
  EXPECT_FALSE(is_repeat(client, "s:2:101"));
  for (const char* ordinary : {"s:1", "s:1:", "s:-1:1", "s:1:1x", "s:1:99999999999999999999"}) {
    EXPECT_FALSE(is_repeat(client, ordinary)) << ordinary;
    EXPECT_TRUE(is_repeat(client, ordinary)) << ordinary;
  }
}

TEST(Positions, only_the_longest_unused_source_is_forgotten) {
  Supervisor supervisor;
  Client client{supervisor.client_config({{"send-timeout", "60s"}})};
  for (int source = 0; source < 4096; ++source) {
    client.send({.event = "e", .dedup_id = "tuowei2-at:" + std::to_string(source) + ":1:1"});
  }
  EXPECT_FALSE(is_repeat(client, "0:2:2"));
  supervisor.stop();
  supervisor.start();
  EXPECT_FALSE(is_repeat(client, "new:1:1"));
  EXPECT_TRUE(is_repeat(client, "0:1:1"));
  EXPECT_TRUE(is_repeat(client, "2:1:1"));
  EXPECT_FALSE(is_repeat(client, "1:1:1"));
}

}  // namespace
}  // namespace tuowei2::support
