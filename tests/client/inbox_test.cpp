#include "client/inbox.hpp"

#include <gmock/gmock.h>

#include <map>

#include "far_end.hpp"
#include "model/names.hpp"

namespace tuowei2::client::testing {
namespace {

class InboxTest : public ::testing::Test {
 protected:
  /// The id that starts, or 0.
  MessageId start(Reading reading = Reading::kCopy) {
    Job job;
    const bool started = inbox->look() == Next::kDelivery && inbox->start(job, reading);
    std::ignore = inbox->publish();
    return started ? (jobs[job.attempt.id] = std::move(job)).attempt.id : 0;
  }

  bool finish(MessageId id, const Verdict& verdict = {}) {
    inbox->let_go(jobs.at(id));
    const bool whole = inbox->finish(jobs.at(id).attempt, verdict);
    std::ignore = inbox->publish();
    return whole;
  }

  FarEnd far{layout::ChannelKind::kInstance};
  std::optional<Inbox> inbox{std::in_place, far.memory()};
  std::map<MessageId, Job> jobs;
};

TEST_F(InboxTest, no_more_start_than_the_concurrency_allows) {
  for (std::uint16_t i = 1; i <= 3; ++i) far.deliver({i, i});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 0);
  far.set_concurrency(2);
  EXPECT_EQ(start(), 2);
  EXPECT_EQ(start(), 0);
  finish(2);
  EXPECT_EQ(start(), 3);
  EXPECT_EQ(far.story(), "start 1, start 2, ack 2, start 3");
}

TEST_F(InboxTest, a_key_waits_for_its_predecessor_and_holds_up_no_other) {
  far.set_concurrency(4);
  far.deliver({1, 1});
  far.deliver({2, 2, 1, 0, "second"});
  far.deliver({3, 3, 2});
  far.deliver({4, 4});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 4);
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(far.unreleased_down_bytes(), 0);
  finish(1);
  EXPECT_EQ(start(), 2);
  EXPECT_EQ(jobs[2].view().payload(), "second");
  EXPECT_EQ(start(), 0);
  finish(2);
  EXPECT_EQ(start(), 3);
}

TEST_F(InboxTest, a_failure_discards_its_successors_whether_read_or_not) {
  far.set_concurrency(4);
  far.deliver({1, 1});
  far.deliver({2, 2, 1});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 0);
  far.deliver({3, 3, 2});
  far.deliver({4, 4, 3});
  finish(1, {TUOWEI2_RETRY});
  far.deliver({5, 2});
  far.deliver({6, 1, 2});
  EXPECT_EQ(start(), 5);
  finish(5);
  EXPECT_EQ(start(), 6);
  EXPECT_EQ(far.story(), "start 1, retry 1, start 5, ack 5, start 6");
}

TEST_F(InboxTest, a_reused_ticket_does_not_disturb_the_successor_of_its_last_use) {
  far.set_concurrency(4);
  far.deliver({1, 1});
  far.deliver({2, 2, 1});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 0);
  finish(1);
  far.deliver({3, 1, 2});
  EXPECT_EQ(start(), 2);
  EXPECT_EQ(start(), 0);
  finish(2);
  EXPECT_EQ(start(), 3);
}

TEST_F(InboxTest, a_new_epoch_drops_all_that_has_not_started) {
  far.set_concurrency(4);
  far.deliver({1, 1});
  far.deliver({2, 2, 1});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 0);
  far.deliver({3, 3});
  far.raise_epoch();
  far.deliver({4, 2, 1});
  EXPECT_EQ(start(), 0);
  finish(1);
  EXPECT_EQ(start(), 4);
  EXPECT_EQ(far.story(), "start 1, ack 1, start 4");
}

TEST_F(InboxTest, a_start_that_crosses_a_new_epoch_is_handed_back) {
  far.deliver({1, 1});
  ASSERT_EQ(inbox->look(), Next::kDelivery);
  far.raise_epoch();
  Job job;
  EXPECT_FALSE(inbox->start(job, Reading::kInPlace));
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(far.story(), "start 1, hand-back 1");
  EXPECT_EQ(inbox->running(), 0);
  EXPECT_EQ(far.unreleased_down_bytes(), 0);
}

TEST_F(InboxTest, a_delivery_read_in_place_holds_the_ring_even_through_a_hang_up) {
  far.deliver({1, 1});
  far.deliver({2, 2});
  const std::uint64_t both = far.unreleased_down_bytes();
  EXPECT_EQ(start(Reading::kInPlace), 1);
  inbox->suspend();
  inbox->prepare_resume();
  EXPECT_EQ(far.unreleased_down_bytes(), both);
  finish(1);
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(far.unreleased_down_bytes(), 0);
}

TEST_F(InboxTest, a_hang_up_keeps_what_runs_and_dead_letters_and_nothing_else) {
  far.deliver({1, 1});
  EXPECT_EQ(start(), 1);
  far.deliver({2, 2, 1});
  far.announce_dead(9, 6, "why");
  inbox->suspend();
  const std::uint64_t position = inbox->prepare_resume();
  EXPECT_EQ(position, far.header().up.written_bytes);
  EXPECT_EQ(far.story(), "start 1, running 1");

  ASSERT_EQ(inbox->look(), Next::kDeadLetter);
  Job letter;
  inbox->take_dead_letter(letter);
  EXPECT_EQ(letter.view().id(), 9);
  EXPECT_EQ(letter.dead_attempts, 6);
  EXPECT_EQ(letter.dead_reason, "why");

  finish(1);
  far.raise_epoch();
  far.deliver({2, 5, 1});
  EXPECT_EQ(start(), 0);
  inbox->resume(kTestPayloadLimit);
  EXPECT_EQ(start(), 2);
}

TEST_F(InboxTest, what_runs_is_told_again_if_a_supervisor_took_it_in_and_never_answered) {
  far.deliver({1, 1});
  start();
  inbox->suspend();
  inbox->prepare_resume();
  inbox->prepare_resume();
  EXPECT_EQ(far.story(), "start 1, running 1");
  far.release();
  inbox->prepare_resume();
  EXPECT_EQ(far.story(), "running 1");
}

TEST_F(InboxTest, a_result_that_does_not_fit_waits_and_still_counts_as_running) {
  const std::string reply(60'000, 'r');
  far.set_concurrency(2);
  MessageId id = 0;
  while (!inbox->needs_room()) {
    far.deliver({++id, 1});
    ASSERT_EQ(start(), id);
    finish(id, {TUOWEI2_ACK, reply});
  }
  far.deliver({id + 1, 2, 1});
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(inbox->running(), 1);
  inbox->suspend();
  inbox->prepare_resume();
  EXPECT_THAT(far.story(), ::testing::EndsWith("running " + std::to_string(id)));
  far.release();
  start();
  EXPECT_EQ(far.listen().at(0).text_after(sizeof(layout::Attempt)), reply);
  EXPECT_FALSE(inbox->results_stored());
  far.release();
  EXPECT_TRUE(inbox->results_stored());
}

TEST_F(InboxTest, starts_stop_while_there_is_still_room_to_tell_of_all_that_runs) {
  far.set_concurrency(101);
  for (std::uint16_t i = 1; i <= 100; ++i) {
    far.deliver({i, i});
    start();
  }
  for (MessageId id = 101; far.deliver({id, 0}) && start() == id; ++id) finish(id);
  EXPECT_TRUE(inbox->needs_room());
  far.listen();
  inbox->suspend();
  inbox->prepare_resume();
  EXPECT_EQ(far.listen().size(), 100);
}

TEST_F(InboxTest, a_long_reason_is_cut_between_characters_and_a_long_reply_is_fatal) {
  std::string reason;
  while (reason.size() < 2000) reason += "库存";
  far.deliver({1, 1});
  far.deliver({2, 2});
  finish(start(), {TUOWEI2_RETRY, reason, Duration::max()});
  EXPECT_FALSE(finish(start(), {TUOWEI2_ACK, std::string(kTestPayloadLimit + 1, 'r')}));
  const std::vector<Heard> heard = far.listen();
  EXPECT_EQ(heard.at(1).text_after(sizeof(layout::TimedAttempt)), reason.substr(0, 1023));
  EXPECT_EQ(heard.at(1).fixed<layout::TimedAttempt>().time_ns, kMaxDuration.count());
  EXPECT_EQ(heard.at(3).kind, layout::kFatal);
  EXPECT_THAT(heard.at(3).text_after(sizeof(layout::Attempt)), ::testing::HasSubstr("max-payload"));
}

TEST_F(InboxTest, a_second_result_for_one_attempt_is_ignored) {
  far.deliver({1, 1});
  finish(start());
  far.deliver({2, 1});
  start();
  finish(1, {TUOWEI2_FATAL});
  inbox->extend(jobs[1].attempt, Duration{1});
  EXPECT_EQ(far.story(), "start 1, ack 1, start 2");
}

TEST_F(InboxTest, it_leaves_after_the_last_start_asked_for_and_says_so_to_each_supervisor) {
  inbox.emplace(far.memory(), 2);
  far.set_concurrency(4);
  for (std::uint16_t i = 1; i <= 3; ++i) far.deliver({i, i});
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 2);
  EXPECT_EQ(start(), 0);
  finish(1);
  inbox->suspend();
  inbox->resume(kTestPayloadLimit);
  finish(2);
  EXPECT_EQ(far.story(), "start 1, start 2, leaving, ack 1, running 2, leaving, ack 2");
}

TEST_F(InboxTest, the_board_supersedes_one_delivery_and_an_eviction_all_before_it) {
  far.set_concurrency(4);
  for (std::uint16_t i = 1; i <= 3; ++i) far.deliver({i, i});
  start();
  start();
  far.supersede(1, 1);
  far.supersede(2, 99);
  EXPECT_TRUE(inbox->superseded(jobs[1]) && !inbox->superseded(jobs[2]));
  far.evict();
  EXPECT_TRUE(inbox->take_eviction());
  EXPECT_FALSE(inbox->take_eviction());
  start();
  EXPECT_TRUE(inbox->superseded(jobs[2]) && !inbox->superseded(jobs[3]));
  EXPECT_EQ(inbox->count_superseded(), 2);
}

TEST_F(InboxTest, frames_that_make_no_sense_are_damage_and_start_nothing) {
  const std::vector<std::function<void(FarEnd&)>> faults{
      [](FarEnd& end) { end.deliver({2, layout::kMaxTickets}); },
      [](FarEnd& end) { end.deliver({2, 2, layout::kMaxTickets}); },
      [](FarEnd& end) { end.deliver({2, 1}); },
      [](FarEnd& end) { end.deliver({2, 2, 1}), end.deliver({3, 3, 1}); },
      [](FarEnd& end) { end.say(layout::kDeliver, layout::DeliverFrame{}, std::string(32, '\xff')); },
      [](FarEnd& end) { end.say(layout::kDeadLetter, layout::DeadLetterFrame{}); },
      [](FarEnd& end) { end.say(layout::kAck, layout::Attempt{}); }};
  for (const auto& fault : faults) {
    FarEnd end{layout::ChannelKind::kInstance};
    inbox.emplace(end.memory());
    end.set_concurrency(4);
    end.deliver({1, 1});
    start();
    fault(end);
    end.deliver({9, 9});
    EXPECT_EQ(start(), 0);
    EXPECT_TRUE(inbox->damaged());
  }
}

}  // namespace
}  // namespace tuowei2::client::testing
