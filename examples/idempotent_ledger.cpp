// Delivery is at least once, so a handler may see a message again: after a crash between its work and its
// ack, or after a replay. This one books each order's payment exactly once all the same.
//
// The audit table has one row for each (business key, event). The row and the booking share a transaction, so
// either both happened or neither did, and a repeat finds the row and only acks.
//
// Usage: idempotent_ledger DATABASE COUNT. It handles COUNT deliveries of order.paid and order.refunded,
// whose key is the order and whose payload is the amount in cents.
#include <sqlite3.h>

#include <charconv>
#include <iostream>

#include "tuowei2/tuowei2.hpp"

namespace {

class Database {
 public:
  explicit Database(const char* path) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open(path, &opened);
    connection_.reset(opened);
    require(code == SQLITE_OK);
    sqlite3_busy_timeout(opened, 1000);
  }

  /// Runs one statement, and gives the number of rows that it changed.
  int run(const char* sql, std::initializer_list<std::string_view> values = {}) {
    sqlite3_stmt* prepared = nullptr;
    require(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr) == SQLITE_OK);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
    int index = 0;
    for (const std::string_view value : values) {
      require(sqlite3_bind_text(prepared, ++index, value.data(), static_cast<int>(value.size()), nullptr) ==
              SQLITE_OK);
    }
    require(sqlite3_step(prepared) == SQLITE_DONE);
    return sqlite3_changes(connection_.get());
  }

  template <class Work>
  auto in_transaction(const Work& work) {
    run("BEGIN IMMEDIATE");
    try {
      const auto result = work();
      run("COMMIT");
      return result;
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  void require(bool succeeded) const {
    if (!succeeded) throw std::runtime_error{std::string{"SQLite: "} + sqlite3_errmsg(connection_.get())};
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

void create_tables(Database& database) {
  database.run(R"(CREATE TABLE IF NOT EXISTS audit (
                    business_key TEXT NOT NULL,
                    event TEXT NOT NULL,
                    message_id INTEGER NOT NULL,
                    trace_id TEXT NOT NULL,
                    cents INTEGER NOT NULL,
                    handled_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                    UNIQUE (business_key, event)))");
  database.run("CREATE TABLE IF NOT EXISTS account AS SELECT 0 AS cents");
}

/// False if it had been booked before.
bool book(Database& database, const tuowei2::Delivery& delivery, std::uint32_t amount) {
  const std::string cents = (delivery.event() == "order.refunded" ? "-" : "") + std::to_string(amount);
  return database.in_transaction([&] {
    const int added = database.run(
        R"(INSERT INTO audit (business_key, event, message_id, trace_id, cents) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (business_key, event) DO NOTHING)",
        {delivery.key(), delivery.event(), std::to_string(delivery.id()), delivery.trace_id(), cents});
    if (added == 1) database.run("UPDATE account SET cents = cents + ?", {cents});
    return added == 1;
  });
}

std::optional<std::uint32_t> whole_number(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::uint32_t count = argc == 3 ? whole_number(argv[2]).value_or(0) : 0;
  if (count == 0) {
    std::cerr << "usage: idempotent_ledger DATABASE COUNT\n";
    return 2;
  }
  Database database{argv[1]};
  create_tables(database);

  int booked = 0;
  int repeats = 0;
  // An exception, such as a locked database, means retry. A payload that is no amount is a dead letter.
  const auto handler = [&](std::uint32_t cents, const tuowei2::Delivery& delivery) {
    if (delivery.key().empty()) return tuowei2::fatal("a payment needs its order as the key");
    ++(book(database, delivery, cents) ? booked : repeats);
    return tuowei2::ack();
  };
  tuowei2::Client client;
  auto ledger =
      client.subscribe({.group = "ledger", .events = {"order.paid", "order.refunded"}, .stop_after = count},
                       tuowei2::typed(whole_number, handler));
  ledger.wait_ended();
  ledger.close();
  std::cout << "booked " << booked << ", skipped " << repeats << " already booked\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "idempotent_ledger: " << error.what() << '\n';
  return 1;
}
