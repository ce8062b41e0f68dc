#include "client/outbox.hpp"

#include <gmock/gmock.h>

#include <set>

#include "client/c_text.hpp"
#include "far_end.hpp"

namespace tuowei2::client::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class OutboxTest : public ::testing::Test {
 protected:
  static tuowei2_message message(std::string_view event = "order.created",
                                 std::string_view payload = "body") {
    return {sizeof(tuowei2_message), bytes_of(event), bytes_of(payload)};
  }

  Admission put(const tuowei2_message& what, Tracked* tracked = nullptr, RawTrace inherited = {}) {
    const Admission admission = outbox.put(what, inherited, tracked);
    std::ignore = outbox.publish();
    return admission;
  }

  void answer_stored(const Tracked& send, layout::StoredFrame frame) {
    frame.send_position = send.position;
    far.say(layout::kStored, frame);
    collect();
  }

  void answer_outcome(MessageId id, const std::string& group, const std::string& text = "") {
    const layout::OutcomeFrame frame{id, layout::GroupOutcome::kAcked,
                                     static_cast<std::uint32_t>(group.size())};
    far.say(layout::kOutcome, frame, group + text);
    collect();
  }

  void collect() {
    outbox.collect();
    std::ignore = outbox.publish();
  }

  FarEnd far{layout::ChannelKind::kSender};
  Outbox outbox{far.memory(), {1, 2}};
};

TEST_F(OutboxTest, every_field_arrives_at_every_short_length) {
  const std::string letters = "abcdefghijklmnopqrstuvwxyz";
  for (std::size_t length = 1; length <= 20; ++length) {
    const auto text = [&](std::size_t from) { return std::string_view{letters}.substr(from, length); };
    const std::array headers{tuowei2_header{bytes_of(text(5)), bytes_of(text(6))},
                             tuowei2_header{bytes_of("x"), {}}};
    put({sizeof(tuowei2_message), bytes_of(text(0)), bytes_of(text(1)), bytes_of(text(2)), bytes_of(text(3)),
         bytes_of(text(4)), headers.data(), headers.size()});
    const Heard heard = far.listen().at(0);
    const MessageView sent = heard.message();
    EXPECT_EQ(heard.body.size(), sent.size());
    EXPECT_EQ(sent.event(), text(0));
    EXPECT_EQ(sent.payload(), text(1));
    EXPECT_EQ(sent.key(), text(2));
    EXPECT_EQ(sent.trace_id(), text(3));
    EXPECT_EQ(sent.dedup_id(), text(4));
    EXPECT_THAT(sent.headers(), ElementsAre(HeaderPair{text(5), text(6)}, HeaderPair{"x", ""}));
  }
}

TEST_F(OutboxTest, payloads_from_nothing_to_the_limit_arrive_whole) {
  for (const std::size_t size : {std::size_t{0}, layout::kMaxInlineBytes, kTestPayloadLimit}) {
    const std::string payload(size, 'p');
    ASSERT_EQ(put(message("e", payload)), Admission::kAccepted);
    EXPECT_EQ(far.listen().at(0).message().payload(), payload);
    far.release();
  }
}

TEST_F(OutboxTest, a_missing_trace_id_is_inherited_or_else_new) {
  put(message(), nullptr, {"from-a-delivery"});
  EXPECT_EQ(far.listen().at(0).message().trace_id(), "from-a-delivery");
  std::set<std::string> traces;
  for (int i = 0; i < 100; ++i) put(message());
  for (const Heard& heard : far.listen()) traces.insert(heard.message().trace_id());
  EXPECT_EQ(traces.size(), 100);
  EXPECT_THAT(*traces.begin(), ::testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST_F(OutboxTest, a_bad_message_is_refused_by_name_and_writes_nothing) {
  const std::string big(kTestPayloadLimit + 1, 'x');
  const auto of_size = [&](std::size_t size) { return tuowei2_bytes{big.data(), size}; };
  const auto refusal = [&](tuowei2_bytes tuowei2_message::* field, tuowei2_bytes value) {
    tuowei2_message bad = message();
    bad.*field = value;
    return std::string{error_of([&] { put(bad); }).what()};
  };
  EXPECT_THAT(refusal(&tuowei2_message::event, {}), HasSubstr("event is empty"));
  EXPECT_THAT(refusal(&tuowei2_message::event, of_size(256)), HasSubstr("255"));
  EXPECT_THAT(refusal(&tuowei2_message::key, of_size(256)), HasSubstr("key is 256"));
  EXPECT_THAT(refusal(&tuowei2_message::trace_id, of_size(65)), HasSubstr("trace id is 65"));
  EXPECT_THAT(refusal(&tuowei2_message::dedup_id, of_size(256)), HasSubstr("dedup id is 256"));
  EXPECT_THAT(refusal(&tuowei2_message::payload, of_size(big.size())), HasSubstr("max-payload"));
  for (std::size_t length = 1; length <= 18; ++length) {
    for (std::size_t place = 0; place < length; ++place) {
      std::string key(length, 'k');
      key[place] = '\xff';
      EXPECT_THAT(refusal(&tuowei2_message::key, bytes_of(key)), HasSubstr("not UTF-8"));
    }
  }
  const std::array headers{tuowei2_header{of_size(1), of_size(4091)},
                           tuowei2_header{of_size(1), of_size(4092)}};
  tuowei2_message wordy = message();
  wordy.headers = headers.data();
  wordy.header_count = headers.size();
  EXPECT_THAT(error_of([&] { put(wordy); }).what(), HasSubstr("headers are 8193 bytes"));
  EXPECT_TRUE(far.listen().empty());
}

TEST_F(OutboxTest, an_event_that_differs_from_the_last_in_one_byte_is_checked) {
  for (std::size_t place = 0; place < 13; ++place) {
    std::string event = "order.created";
    put(message(event));
    event[place] = '*';
    EXPECT_EQ(error_of([&] { put(message(event)); }).code(), TUOWEI2_INVALID);
  }
}

TEST_F(OutboxTest, a_full_ring_takes_sends_again_once_released) {
  std::size_t accepted = 0;
  while (put(message()) == Admission::kAccepted) ++accepted;
  EXPECT_EQ(outbox.count_unstored(outbox.position()), accepted);
  EXPECT_EQ(far.listen().size(), accepted);
  far.release();
  EXPECT_EQ(put(message()), Admission::kAccepted);
}

TEST_F(OutboxTest, sends_count_as_stored_once_confirmed_and_not_once_released) {
  put(message());
  far.listen();
  far.release_unconfirmed();
  EXPECT_FALSE(outbox.has_stored(outbox.position()));
  far.release();
  EXPECT_TRUE(outbox.has_stored(outbox.position()));
}

TEST_F(OutboxTest, a_sleeping_supervisor_is_woken_once) {
  far.header().supervisor_waiting = 1;
  EXPECT_FALSE(outbox.publish());
  outbox.put(message(), {}, nullptr);
  EXPECT_TRUE(outbox.publish());
  outbox.put(message(), {}, nullptr);
  EXPECT_FALSE(outbox.publish());
}

TEST_F(OutboxTest, the_board_blocks_only_what_it_names) {
  far.block({{.patterns = {"order.*"}, .reason = "group a is full"}, {{">"}, true, "too many dedup ids"}});
  EXPECT_EQ(put(message()), Admission::kBlocked);
  EXPECT_EQ(outbox.blocked_reason(), "group a is full");
  tuowei2_message other = message("user.created");
  EXPECT_EQ(put(other), Admission::kAccepted);
  other.dedup_id = bytes_of("once");
  EXPECT_EQ(put(other), Admission::kBlocked);
  EXPECT_EQ(outbox.blocked_reason(), "too many dedup ids");

  ++far.header().board_version;  // Its writer dies halfway.
  EXPECT_EQ(put(message()), Admission::kBlocked);
  far.block({});
  EXPECT_EQ(put(message()), Admission::kAccepted);
}

TEST_F(OutboxTest, durable_and_held_sends_wait_for_the_disk) {
  Tracked plain;
  Tracked held;
  Tracked durable{TUOWEI2_DURABLE};
  for (Tracked* send : {&plain, &held, &durable}) put(message(), send);
  EXPECT_TRUE(far.listen().at(2).message().has(layout::kWantsDurable));
  answer_stored(plain, {.id = 1});
  answer_stored(held, {.id = 2, .hold = 1});
  answer_stored(durable, {.id = 3});
  EXPECT_TRUE(plain.done && !held.done && !durable.done);
  far.set_durable(2);
  collect();
  EXPECT_TRUE(held.done && !durable.done);
  far.set_durable(3);
  collect();
  EXPECT_TRUE(durable.done && durable.code == TUOWEI2_OK);
}

TEST_F(OutboxTest, handled_counts_each_group_once) {
  Tracked send{TUOWEI2_HANDLED};
  put(message(), &send);
  answer_stored(send, {.id = 7, .target_count = 2});
  answer_outcome(7, "a", "reply");
  answer_outcome(7, "a");
  EXPECT_FALSE(send.done);
  answer_outcome(7, "b");
  ASSERT_TRUE(send.done && send.code == TUOWEI2_OK);
  EXPECT_EQ(send.answers.size(), 2);
  EXPECT_EQ(send.answers[0].text, "reply");
}

TEST_F(OutboxTest,
       a_duplicate_counts_its_own_targets_and_settled_ends_a_send_with_missing_outcomes_as_unknown) {
  Tracked first{TUOWEI2_HANDLED};
  Tracked repeat{TUOWEI2_HANDLED};
  Tracked unrouted{TUOWEI2_HANDLED};
  for (Tracked* send : {&first, &repeat, &unrouted}) put(message(), send);
  answer_stored(first, {.id = 7, .target_count = 2});
  answer_stored(repeat, {.id = 7, .target_count = 1, .duplicate = 1});
  answer_stored(unrouted, {.id = 8});
  answer_outcome(7, "a");
  EXPECT_TRUE(unrouted.done && !first.done && repeat.done);
  far.say(layout::kSettled, layout::SettledFrame{7});
  collect();
  EXPECT_TRUE(repeat.done && repeat.code == TUOWEI2_OK);
  EXPECT_EQ(first.code, TUOWEI2_OUTCOME_UNKNOWN);
}

TEST_F(OutboxTest, a_new_supervisor_is_asked_for_the_outcomes_of_earlier_sends_only) {
  Tracked known{TUOWEI2_HANDLED};
  Tracked unread{TUOWEI2_HANDLED};
  Tracked later{TUOWEI2_HANDLED};
  put(message(), &known);
  put(message(), &unread);
  answer_stored(known, {.id = 1, .target_count = 1});
  outbox.resume(kTestPayloadLimit);
  put(message(), &later);
  answer_stored(unread, {.id = 2, .target_count = 1});
  answer_stored(later, {.id = 3, .target_count = 1});
  std::vector<MessageId> asked;
  for (const Heard& heard : far.listen()) {
    if (heard.kind == layout::kAwait) asked.push_back(heard.id());
  }
  EXPECT_THAT(asked, ElementsAre(1, 2));
}

TEST_F(OutboxTest, a_refusal_goes_to_its_waiter_or_is_counted_once) {
  Tracked send;
  put(message(), &send);
  put(message());
  far.say(layout::kRefused, layout::RefusedFrame{send.position, TUOWEI2_LIMIT}, "too big");
  far.say(layout::kRefused, layout::RefusedFrame{outbox.position(), TUOWEI2_INVALID}, "bad");
  far.say(layout::kRefused, layout::RefusedFrame{outbox.position(), TUOWEI2_INVALID}, "bad");
  collect();
  EXPECT_TRUE(send.done && send.code == TUOWEI2_LIMIT);
  const Refusals refusals = outbox.receipts().take_refusals();
  EXPECT_EQ(refusals.count, 1);
  EXPECT_EQ(refusals.first_reason, "bad");
}

TEST_F(OutboxTest, answers_for_an_abandoned_send_are_ignored) {
  auto send = std::make_unique<Tracked>(Tracked{TUOWEI2_HANDLED});
  put(message(), send.get());
  answer_stored(*send, {.id = 7, .target_count = 2, .hold = 1});
  outbox.receipts().abandon(*send, "the time ran out");
  EXPECT_EQ(send->code, TUOWEI2_OUTCOME_UNKNOWN);
  EXPECT_THAT(send->error, HasSubstr("message 7 is stored"));
  send.reset();
  far.set_durable(7);
  answer_outcome(7, "a");
  EXPECT_FALSE(outbox.damaged());
}

TEST_F(OutboxTest, a_frame_that_makes_no_sense_is_damage) {
  far.say(layout::kOutcome, layout::OutcomeFrame{1, layout::GroupOutcome::kAcked, 100}, "short");
  collect();
  EXPECT_TRUE(outbox.damaged());
}

}  // namespace
}  // namespace tuowei2::client::testing
