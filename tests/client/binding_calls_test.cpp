// The calls that are there for other languages.
#include "stage.hpp"

namespace tuowei2::client::testing {
namespace {

class BindingCalls : public Stage {
 protected:
  ~BindingCalls() override {
    tuowei2_set_interrupt_check(nullptr, 0);
    if (call) call->refuse(TUOWEI2_NOT_FOUND, "the group was deleted");  // So that closing waits for nothing.
    tuowei2_subscription_free(subscription);
    tuowei2_client_free(raw_client);
  }

  void subscribe(tuowei2_handler_fn handler) {
    tuowei2_config* settings = nullptr;
    ASSERT_EQ(tuowei2_config_new(nullptr, &settings), TUOWEI2_OK);
    EXPECT_EQ(tuowei2_config_set(settings, "registry-address", address.c_str()), TUOWEI2_OK);
    EXPECT_EQ(tuowei2_client_new(settings, &raw_client), TUOWEI2_OK);
    tuowei2_config_free(settings);
    const tuowei2_subscribe_options options{
        .size = sizeof options, .group = {"g", 1}, .handler = handler, .context = this};
    ASSERT_EQ(tuowei2_subscribe(raw_client, &options, &subscription), TUOWEI2_OK);
    instance.set_concurrency(1);
    call = admit(instance);
    for (std::uint16_t id = 1; id <= 3; ++id) instance.deliver({id, id});
    all_delivered = true;
  }

  /// Retries the second and acks the rest, and then returns what must be ignored.
  static tuowei2_verdict take_all(void* context, const tuowei2_delivery* delivery) {
    auto& self = *static_cast<BindingCalls*>(context);
    EXPECT_TRUE(eventually([&] { return self.all_delivered.load(); }));
    ++self.entries;
    while (tuowei2_delivery_next(delivery, delivery->id == 2 ? TUOWEI2_RETRY : TUOWEI2_ACK) != 0) continue;
    EXPECT_EQ(tuowei2_delivery_next(delivery, TUOWEI2_FATAL), 0);
    return TUOWEI2_FATAL;
  }

  void expect_each_start_and_result() {
    const std::vector<Heard> heard = hear(instance, 6);
    EXPECT_EQ(heard[1].kind, layout::kAck);
    EXPECT_EQ(heard[3].kind, layout::kRetry);
    EXPECT_EQ(heard[5].kind, layout::kAck);
  }

  FarEnd instance{layout::ChannelKind::kInstance};
  std::optional<Call> call;
  tuowei2_client* raw_client = nullptr;
  tuowei2_subscription* subscription = nullptr;
  std::atomic<bool> all_delivered = false;
  std::atomic<int> entries = 0;
};

TEST_F(BindingCalls, one_call_of_a_handler_can_run_all_that_is_ready) {
  subscribe(take_all);
  expect_each_start_and_result();
  EXPECT_EQ(entries, 1);
}

TEST_F(BindingCalls, under_poll_next_only_gives_the_result) {
  subscribe(nullptr);
  support::wait_until("all three have run", [&] {
    std::size_t count = 0;
    EXPECT_EQ(tuowei2_poll(subscription, take_all, this, 3, 0, &count), TUOWEI2_OK);
    return entries == 3;
  });
  expect_each_start_and_result();
}

TEST_F(BindingCalls, an_interrupt_check_ends_a_wait_as_its_timeout_would) {
  static int asked = 0;
  FarEnd far{layout::ChannelKind::kSender};
  Client client{config().set("connect-timeout-ms", "20")};
  const Call sender = connect(client, far);
  asked = 0;
  tuowei2_set_interrupt_check([] { return ++asked >= 3 ? 1 : 0; }, 1000);
  EXPECT_EQ(error_of([&] { client.send({.event = "e"}, {Wait::kStored, 1h}); }).code(),
            TUOWEI2_OUTCOME_UNKNOWN);
  EXPECT_EQ(asked, 3);
  far.block({{{"e"}, false, "group slow is full"}});
  EXPECT_EQ(error_of([&] { client.send({.event = "e"}, {.timeout = 1h}); }).code(), TUOWEI2_NOT_SENT);
  EXPECT_EQ(hear(far, 1).size(), 1);
}

}  // namespace
}  // namespace tuowei2::client::testing
