#include "checker/checker.hpp"

#include <gtest/gtest.h>

#include <set>

namespace tuowei2::checker {
namespace {

using namespace std::chrono_literals;
using enum Broken;
using Found = std::set<Broken>;

constexpr Process kSender = 100;

/// Writes histories for group 0, in which a message's id is its number, and an instance is its own process.
class Checker : public testing::Test {
 protected:
  void add(const Happening& what) { history_.push_back({now_, what}); }

  void send(Message message, std::uint64_t key = 7, Thread thread = 1) {
    add(SendBegun{message, kSender, thread, key, only(0), 0});
    add(Accepted{message});
  }

  checker::Run start(Message message, Instance instance = 1, std::uint32_t retry_count = 0) {
    add(Started{++runs_, message, message, 0, instance, instance, retry_count});
    return runs_;
  }

  void handle(Message message, Instance instance = 1, Result result = Result::kAck,
              std::uint32_t retries = 0) {
    add(Ended{start(message, instance, retries), result});
  }

  Found broken(const Rules& rules = {}) const {
    Found found;
    for (const Violation& violation : check(history_, rules).violations) found.insert(violation.rule);
    return found;
  }

  History history_;
  std::chrono::nanoseconds now_{};
  checker::Run runs_ = 0;
};

TEST_F(Checker, passes_retries_in_order_beside_other_keys) {
  send(1), send(2), send(3, 8), send(4, kNoKey), send(5, kNoKey);
  handle(1, 1, Result::kRetry), handle(5), handle(3), handle(4), handle(1, 2, Result::kAck, 1), handle(2, 2);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, catches_a_lost_message_only_once_all_has_drained) {
  send(1);
  EXPECT_EQ(broken(), Found{kLost});
  EXPECT_EQ(broken({.drained = false}), Found{});
}

TEST_F(Checker, accepted_survives_one_death_and_stored_survives_both) {
  send(1);
  add(Killed{kSender});
  EXPECT_EQ(broken(), Found{kLost});
  add(SupervisorKilled{});
  EXPECT_EQ(broken(), Found{});
  add(Flushed{1});
  EXPECT_EQ(broken(), Found{kLost});
}

TEST_F(Checker, a_delivered_message_vouches_for_its_threads_earlier_ones) {
  send(1, 7), send(2, 8);
  add(Killed{kSender}), add(SupervisorKilled{});
  handle(2);
  EXPECT_EQ(broken(), Found{kLost});
}

TEST_F(Checker, only_durable_survives_a_power_cut) {
  send(1);
  add(Confirmed{1, Level::kStored, 1});
  add(PowerCut{});
  EXPECT_EQ(broken(), Found{});
  EXPECT_EQ(broken({.fsync_always = true}), Found{kLost});
  history_[2].what = Confirmed{1, Level::kDurable, 1};
  EXPECT_EQ(broken(), Found{kLost});
}

TEST_F(Checker, a_power_cut_excuses_repeats_and_frees_the_key_of_a_lost_message) {
  send(1), send(2);
  handle(1), handle(2, 1, Result::kRetry);
  add(PowerCut{});
  add(SendBegun{9, 101, 2, 7, only(0), 0});
  handle(1, 2), handle(9, 2);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, a_power_cut_may_undo_a_death_so_one_that_lasts_is_recorded_again) {
  send(1), send(2);
  add(Confirmed{2, Level::kDurable, 2});
  handle(1, 1, Result::kRetry), add(DeadLetter{1, 1, 0}), handle(2);
  add(PowerCut{});
  EXPECT_EQ(broken(), Found{kLost});
  handle(1, 2), handle(2, 2);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, a_superseded_ack_may_be_ignored_though_its_instance_closed) {
  send(1);
  const checker::Run late = start(1);
  add(Superseded{late}), add(Ended{late, Result::kAck}), add(Closed{1});
  handle(1, 2, Result::kAck, 1);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, a_superseded_ack_may_count_once_the_retry_has_failed) {
  send(1), send(2);
  const checker::Run late = start(1);
  add(Superseded{late});
  handle(1, 2, Result::kRetry, 1);
  add(Ended{late, Result::kAck});
  handle(2, 2);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, catches_a_message_that_overtakes_a_retry) {
  send(1), send(2);
  handle(1, 1, Result::kRetry), handle(2), handle(1, 1, Result::kAck, 1);
  EXPECT_EQ(broken(), Found{kKeyOrder});
}

TEST_F(Checker, catches_two_handlers_on_one_message_unless_the_first_is_superseded) {
  send(1);
  const auto late = start(1);
  handle(1, 2, Result::kAck, 1);
  add(Ended{late, Result::kAck});
  EXPECT_EQ(broken(), Found{kOverlap});
  add(Superseded{late});
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, a_killed_process_runs_until_its_last_event) {
  send(1), send(2, 8);
  start(1);
  add(Killed{1});
  handle(1, 2, Result::kAck, 1), handle(2, 2);
  EXPECT_EQ(broken(), Found{});
  send(3, 9), handle(3, 1);
  EXPECT_EQ(broken(), Found{kOverlap});
}

TEST_F(Checker, a_dead_supervisor_excuses_no_repeat) {
  send(1), handle(1);
  add(SupervisorKilled{});
  handle(1);
  EXPECT_EQ(broken(), Found{kRepeat});
}

TEST_F(Checker, a_dead_instance_excuses_a_repeat_until_its_ack_is_known_to_be_stored) {
  send(1), handle(1);
  add(Killed{1});
  const History before = history_;
  handle(1, 2);
  EXPECT_EQ(broken(), Found{});
  for (const Happening& proof : {Happening{Closed{1}}, Happening{Confirmed{1, Level::kHandled, 1}}}) {
    history_ = before;
    add(proof), handle(1, 2);
    EXPECT_EQ(broken(), Found{kRepeat});
  }
}

TEST_F(Checker, a_key_goes_back_only_if_both_sides_died_and_must_then_run_on) {
  send(1), send(2), handle(1), handle(2);
  add(Killed{1});
  const History before = history_;
  handle(1, 2);
  EXPECT_EQ(broken(), Found{kRepeat});
  history_ = before;
  add(SupervisorKilled{}), handle(1, 2);
  EXPECT_EQ(broken(), Found{kLost});
  handle(2, 2);
  EXPECT_EQ(broken(), Found{});
}

TEST_F(Checker, catches_a_retry_count_that_stands_still) {
  send(1), handle(1, 1, Result::kRetry), handle(1);
  EXPECT_EQ(broken(), Found{kRetryCount});
}

TEST_F(Checker, catches_a_threads_messages_swapped) {
  send(2, 7), send(1, 8), handle(1), handle(2);
  EXPECT_EQ(broken(), Found{kSenderOrder});
}

TEST_F(Checker, catches_an_id_used_again_after_a_power_cut) {
  send(1), handle(1);
  add(PowerCut{});
  add(SendBegun{2, 101, 2, 8, 0, 0}), add(Confirmed{2, Level::kStored, 1});
  EXPECT_EQ(broken(), Found{kId});
}

TEST_F(Checker, catches_a_message_stored_twice) {
  send(1), add(Confirmed{1, Level::kStored, 5}), handle(1);
  EXPECT_EQ(broken(), Found{kId});
}

TEST_F(Checker, catches_deliveries_that_nobody_asked_for) {
  handle(1);
  EXPECT_EQ(broken(), Found{kStray});
  history_.clear();
  send(1), add(Refused{1}), handle(1);
  EXPECT_EQ(broken(), Found{kStray});
  history_.clear();
  add(SendBegun{1, kSender, 1, 7, 0, only(1)}), handle(1);
  EXPECT_EQ(broken(), Found{kStray});
}

TEST_F(Checker, a_group_that_may_miss_messages_must_still_keep_their_order) {
  for (Message message = 1; message <= 3; ++message) add(SendBegun{message, kSender, 1, 7, 0, only(0)});
  handle(3);
  EXPECT_EQ(broken(), Found{});
  handle(1);
  EXPECT_EQ(broken(), Found{kKeyOrder});
}

TEST_F(Checker, catches_handled_confirmed_while_the_handler_runs) {
  send(1);
  const auto run = start(1);
  add(Confirmed{1, Level::kHandled, 1}), add(Ended{run, Result::kAck});
  EXPECT_EQ(broken(), Found{kEarlyConfirmation});
}

TEST_F(Checker, a_failed_message_must_show_as_a_dead_letter_and_an_acked_one_must_not) {
  send(1), send(2), handle(1, 1, Result::kFatal), handle(2);
  EXPECT_EQ(broken(), Found{kLost});
  add(DeadLetter{1, 1, 0});
  EXPECT_EQ(broken(), Found{});
  add(DeadLetter{2, 2, 0});
  EXPECT_EQ(broken(), Found{kWrongDeadLetter});
}

TEST_F(Checker, a_held_key_waits_for_the_redrive) {
  const Rules holding{.holding = only(0)};
  send(1), send(2), handle(1, 1, Result::kFatal), add(DeadLetter{1, 1, 0});
  EXPECT_EQ(broken(holding), Found{});
  const History before = history_;
  handle(2);
  EXPECT_EQ(broken(holding), Found{kKeyOrder});
  history_ = before;
  add(Redriven{1, 0});
  EXPECT_EQ(broken(holding), Found{kLost});
  handle(1), handle(2);
  EXPECT_EQ(broken(holding), Found{});
}

TEST_F(Checker, catches_one_start_over_the_rate_in_any_window) {
  add(Limit{Limit::Scope::kGroup, 0, 10, 2, 0});
  now_ += 1h;  // Idle time earns no more than the burst.
  Message message = 0;
  for (const auto gap : {0ms, 0ms, 100ms, 100ms, 200ms, 0ms}) now_ += gap, send(++message), handle(message);
  EXPECT_EQ(broken(), Found{});
  now_ += 99ms, send(++message), handle(message);
  EXPECT_EQ(broken(), Found{kRate});
  EXPECT_EQ(broken({.late_starts = 1}), Found{});
}

TEST_F(Checker, catches_one_handler_too_many_in_each_scope) {
  for (const Limit& limit :
       {Limit{Limit::Scope::kGroup, 0, 0, 0, 2}, Limit{Limit::Scope::kInstance, 1, 0, 0, 2},
        Limit{Limit::Scope::kProcess, 1, 0, 0, 2}}) {
    history_.clear();
    add(limit);
    for (Message message = 1; message <= 4; ++message) send(message, message);
    handle(1), start(2), start(3);
    EXPECT_EQ(broken({.drained = false}), Found{});
    start(4);
    EXPECT_EQ(broken({.drained = false}), Found{kConcurrency});
  }
}

TEST_F(Checker, catches_a_history_that_cannot_be) {
  add(Ended{1, Result::kAck});
  EXPECT_EQ(broken(), Found{kHistory});
}

}  // namespace
}  // namespace tuowei2::checker
