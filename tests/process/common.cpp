#include "process/common.hpp"

#include <fmt/core.h>

namespace tuowei2::scene {

TestScene::~TestScene() {
  try {
    drop_client();
    if (supervisor().running()) supervisor().stop();
  } catch (const std::exception& failure) {
    ADD_FAILURE() << failure.what();
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    constexpr std::size_t kShownBytes = 6000;
    const std::string log = supervisor().log();
    std::printf("The supervisor's log ends:\n%s",
                log.c_str() + (log.size() - std::min(log.size(), kShownBytes)));
  }
}

checker::Verdict TestScene::expect_sound(const checker::Rules& rules) {
  checker::Verdict verdict = finish(rules);
  EXPECT_TRUE(verdict.ok()) << verdict;
  EXPECT_GT(verdict.runs, 0U);
  return verdict;
}

void TestScene::create(const std::string& group, const std::vector<std::string>& patterns,
                       const GroupSettings& settings) {
  supervisor().command(control::CreateGroup{group, patterns});
  if (settings != GroupSettings{}) set(group, settings);
}

void TestScene::set(const std::string& group, const GroupSettings& settings) {
  supervisor().command(control::SetGroup{.group = group, .settings = settings});
}

void TestScene::wait_for_starts(std::uint64_t count) {
  wait_until(fmt::format("{} handlers have started", count),
             [&] { return record().count<checker::Started>() >= count; });
}

void TestScene::wait_for_ends(std::uint64_t count) {
  wait_until(fmt::format("{} handlers have ended", count),
             [&] { return record().count<checker::Ended>() >= count; });
}

void Inbox::add(const Delivery& delivery) {
  const std::scoped_lock lock{mutex_};
  letters_.push_back({delivery.id(), std::string{delivery.event()}, std::string{delivery.key()},
                      std::string{delivery.payload()}, std::string{delivery.trace_id()},
                      delivery.retry_count(), delivery.redriven(), os::steady_now()});
}

std::size_t Inbox::size() const {
  const std::scoped_lock lock{mutex_};
  return letters_.size();
}

std::vector<Letter> Inbox::letters(std::size_t count) const {
  if (!support::eventually([&] { return size() >= count; })) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("only {} of {} deliveries came", size(), count)};
  }
  const std::scoped_lock lock{mutex_};
  return letters_;
}

std::vector<std::string> Inbox::payloads(std::size_t count) const {
  std::vector<std::string> payloads;
  for (Letter& letter : letters(count)) payloads.push_back(std::move(letter.payload));
  return payloads;
}

Status failure_of(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const Error& failure) {
    return {failure.code(), failure.what()};
  }
}

testing::Matcher<const Status&> fails_with(tuowei2_code code, const std::string& text) {
  return AllOf(testing::Property("code", &Status::code, code),
               testing::Property("message", &Status::message, HasSubstr(text)));
}

}  // namespace tuowei2::scene
