#include "sim/world.hpp"

#include <algorithm>
#include <cstring>

namespace tuowei2::sim {

std::string make_payload(checker::Message message, std::size_t bytes) {
  std::string payload(std::max(bytes, sizeof message), static_cast<char>(message));
  std::memcpy(payload.data(), &message, sizeof message);
  return payload;
}

checker::Message message_in(std::string_view payload) {
  checker::Message message = 0;
  if (payload.size() < sizeof message) return 0;
  std::memcpy(&message, payload.data(), sizeof message);
  return payload == make_payload(message, payload.size()) ? message : 0;
}

Limits World::record_limits(checker::Limit::Scope scope, std::uint32_t of, Limits limits) {
  const double rate = limits.rate.value_or(kNoRateLimit);
  record(checker::Limit{scope, of, rate == kNoRateLimit ? 0 : rate, limits.burst.value_or(0),
                        limits.concurrency.value_or(0)});
  if (plan.plant == Plant::kDoubledRate && limits.rate) *limits.rate *= 2;
  if (plan.plant == Plant::kDoubledConcurrency && limits.concurrency) *limits.concurrency *= 2;
  return limits;
}

void World::check_dedup(checker::Message message, MessageId id) {
  const SentMessage& one = sent[message];
  if (one.dedup_id.empty() || plan.settings.dedup_window < std::chrono::hours{1}) return;
  const MessageId first = dedup_ids.try_emplace({one.event, one.dedup_id}, id).first->second;
  require(first == id, "the dedup id of message {} stands for both id {} and id {}", message, first, id);
}

std::optional<checker::Group> World::number_of(std::string_view group) const {
  const auto found = std::ranges::find(groups, group);
  return found != groups.end() ? std::optional<checker::Group>{found - groups.begin()} : std::nullopt;
}

void World::print(const std::string& line) const {
  const std::chrono::duration<double, std::milli> time = now - Instant{std::chrono::hours{1}};
  fmt::print("{:10.3f} ms  event {:<5} {}\n", time.count(), history.size(), line);
}

}  // namespace tuowei2::sim
