// Each folder in tests/fixtures is a journal that every later version must open. To add one for a new format:
//
//   export SAVE_JOURNAL_TO=tests/fixtures/journal-v2
//   build/tests/process/process_test --gtest_filter='Fixtures.a_new*'
#include "journal/tail.hpp"
#include "model/message_view.hpp"
#include "process/common.hpp"
#include "process/fake_clock.hpp"

namespace tuowei2::scene {
namespace {

constexpr int kFillers = 120;
const Message kDeduplicated{
    .event = "order.paid", .payload = "paid", .key = "ORD-3", .dedup_id = "invoice-3"};

/// The clock is set, so that the retry and the dedup id never grow old.
support::SupervisorOptions fixture_options(const std::string& folder, const std::string& time) {
  return {.keys = {{"segment-size", "64KB"},
                   {"keep-segments", "2"},
                   {"max-payload", "4KB"},
                   {"dedup-window", "24h"}},
          .persist_dir = folder,
          .child = {.environment = with_fake_clock("FAKETIME=@2030-01-01 " + time)}};
}

void write_fixture(const std::string& folder) {
  TestScene scene{fixture_options(folder, "12:00:00")};
  scene.create("reports", {"order.>"}, {.limits = {.rate = 5000}, .overflow = Overflow::kDrop});
  scene.supervisor().command(control::PauseGroup{"reports"});
  Client& client = scene.client();
  auto inventory = client.subscribe(
      {.group = "inventory", .events = {"order.*"}, .instance = "inventory-1", .max_retry = 7},
      [](const Delivery& delivery) {
        if (delivery.payload() == "poison") return fatal("no such article");
        return delivery.payload() == "stuck" ? retry_after(2h, "the database is down") : ack();
      });
  client.send({.event = "order.created",
               .payload = "poison",
               .key = "ORD-1",
               .trace_id = "trace-1",
               .headers = {{"shop", "北京"}}});
  client.send({.event = "order.created", .payload = "stuck", .key = "ORD-2"});
  // Fillers push the rest out of the kept segments, and into a compacted one.
  for (int i = 0; i < kFillers; ++i) {
    client.send({.event = "filler", .payload = std::string(3000, 'f')});
    if (i == kFillers / 4) client.send({.event = "order.paid", .payload = "behind", .key = "ORD-2"});
  }
  client.send(kDeduplicated, kStored);
  scene.wait_for_backlog("inventory", 2);
  scene.wait_until("old segments are compacted", [&] {
    return std::ranges::any_of(support::list_folder(folder), [&](const std::string& path) {
      return journal::is_packed(journal::file_named(path.substr(folder.size() + 1)).value_or(0));
    });
  });
  inventory.close();
  scene.drop_client();
  scene.supervisor().stop();
  ASSERT_EQ(std::remove((folder + '/' + journal::kTailName).c_str()), 0);  // It is empty after a clean stop.
}

void expect_fixture(const std::string& original) {
  const support::TempFolder copy;
  support::copy_folder(original, copy.path());
  TestScene scene{fixture_options(copy.path(), "13:00:00")};
  ASSERT_EQ(scene.supervisor().snapshot().groups.size(), 2U);

  const GroupSnapshot reports = scene.state("reports");
  EXPECT_TRUE(reports.paused);
  EXPECT_THAT(reports.patterns, ElementsAre("order.>"));
  EXPECT_TRUE(reports.from_operator ==
              (GroupSettings{.limits = {.rate = 5000}, .overflow = Overflow::kDrop}));
  EXPECT_EQ(reports.backlog, 4U);

  const GroupSnapshot inventory = scene.state("inventory");
  EXPECT_EQ(inventory.settings.max_retry, 7U);
  EXPECT_EQ(inventory.backlog, 2U);
  EXPECT_EQ(inventory.retrying, 1U);
  Inbox untouched;
  const auto waiting = scene.client().subscribe({.group = "inventory"}, untouched.handler());
  scene.wait_until("the retry is seen", [&] { return !scene.state("inventory").blocked_keys.empty(); });
  const BlockedKey blocked = scene.state("inventory").blocked_keys.at(0);
  EXPECT_EQ(std::tie(blocked.key, blocked.head, blocked.state, blocked.attempts),
            std::tuple("ORD-2", 2U, "retrying", 1U));

  const auto letters = scene.supervisor().dead_letters("inventory");
  ASSERT_EQ(letters.size(), 1U);
  const change::Died& death = letters[0].death;
  EXPECT_EQ(std::tie(death.id, death.attempts, death.instance, death.reason),
            std::tuple(1U, 1U, "inventory-1", "no such article"));
  const MessageView poison{letters[0].message.data()};
  EXPECT_EQ(std::tuple(poison.event(), poison.key(), poison.trace_id()),
            std::tuple("order.created", "ORD-1", "trace-1"));
  EXPECT_THAT(poison.headers(), ElementsAre(HeaderPair{"shop", "北京"}));
  EXPECT_EQ(std::chrono::floor<std::chrono::days>(poison.timestamp()), std::chrono::sys_days{2030y / 1 / 1});

  const Receipt again = scene.client().send(kDeduplicated, kStored);
  EXPECT_TRUE(again.duplicate);
  EXPECT_EQ(again.id, 4U + kFillers);

  Inbox inbox;
  const auto reporter = scene.client().subscribe({.group = "reports"}, inbox.handler());
  scene.supervisor().command(control::PauseGroup{"reports", false});
  EXPECT_THAT(inbox.payloads(4), UnorderedElementsAre("poison", "stuck", "behind", "paid"));
  EXPECT_EQ(untouched.size(), 0U);
}

TEST(Fixtures, every_kept_journal_opens_with_all_its_content) {
  const std::vector<std::string> journals = support::list_folder(FIXTURES_FOLDER);
  ASSERT_THAT(journals, Not(IsEmpty()));
  for (const std::string& journal : journals) {
    SCOPED_TRACE(journal);
    expect_fixture(journal);
  }
}

TEST(Fixtures, a_new_journal_holds_all_that_the_kept_ones_do) {
  const support::TempFolder folder;
  write_fixture(folder.path());
  expect_fixture(folder.path());
  if (const char* kept = std::getenv("SAVE_JOURNAL_TO")) support::copy_folder(folder.path(), kept);
}

}  // namespace
}  // namespace tuowei2::scene
