#include <sqlite3.h>

#include "cli_fixture.hpp"

namespace tuowei2::cli_tests {
namespace {

std::string query(const std::string& path, const char* sql) {
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  std::string answer;
  const auto keep = [](void* into, int /*count*/, char** values, char** /*names*/) {
    *static_cast<std::string*>(into) += std::string{values[0]} + ";";
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(database, sql, keep, &answer, nullptr), SQLITE_OK);
  sqlite3_close(database);
  return answer;
}

TEST(Examples, each_service_gets_its_share_of_the_orders) {
  const Finished demo = support::run({TUOWEI2_SOURCE_FOLDER "/examples/orders/run", TUOWEI2_BUILD_FOLDER});
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_THAT(demo.out, HasSubstr("inventory: got 110 events and reserved 180 items"));
  EXPECT_THAT(demo.out, HasSubstr("points:    got 90 events and awarded 1800 points"));
  EXPECT_THAT(demo.out,
              HasSubstr("reports:   got 200 events, 10 order.cancelled, 100 order.created, 90 order.paid"));
}

TEST_F(Cli, the_ledger_example_books_a_replayed_message_once) {
  const std::string database = supervisor_.folder() / "ledger.db";
  const auto run_ledger = [&] {
    return support::run({TUOWEI2_BUILD_FOLDER "/examples/idempotent_ledger", database, "4"},
                        {.environment = {"TUOWEI2_REGISTRY_ADDRESS=" + supervisor_.address()}})
        .out;
  };
  succeed({"group", "create", "ledger", "--event", "order.paid", "--event", "order.refunded"});
  succeed({"send", "--jsonl", "-"}, R"({"event": "order.paid", "key": "A'1", "payload": "500"}
                                       {"event": "order.paid", "key": "B", "payload": "70"}
                                       {"event": "order.paid", "key": "B", "payload": "70"}
                                       {"event": "order.refunded", "key": "B", "payload": "20"})");
  EXPECT_EQ(run_ledger(), "booked 3, skipped 1 already booked\n");
  succeed({"group", "seek", "ledger", "--from", "earliest"});
  EXPECT_EQ(run_ledger(), "booked 0, skipped 4 already booked\n");
  EXPECT_EQ(query(database, "SELECT cents FROM account"), "550;");
  EXPECT_EQ(query(database, "SELECT business_key || ' ' || event FROM audit ORDER BY message_id"),
            "A'1 order.paid;B order.paid;B order.refunded;");
}

}  // namespace
}  // namespace tuowei2::cli_tests
