#include "cli/receipts.hpp"

#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

std::string_view outcome_word(const Receipt::Outcome& outcome) {
  if (outcome.acked()) return "acked";
  return outcome.kind == TUOWEI2_DEAD ? "dead" : "dropped";
}

std::string outcome_text(const Receipt::Outcome& outcome) {
  const std::string& detail = outcome.acked() ? outcome.reply : outcome.reason;
  return printable(fmt::format("group {}: {}{}{}", outcome.group, outcome_word(outcome),
                               detail.empty() ? "" : ": ", detail));
}

std::string processing_time_text(Duration time) {
  return fmt::format("processing time: {:.3f} ms", std::chrono::duration<double, std::milli>{time}.count());
}

}  // namespace

void print_receipt(const Receipt& receipt, Wait wait) {
  print_line(fmt::format("message id: {}", receipt.id));
  print_line(fmt::format("trace id: {}", printable(receipt.trace_id)));
  print_line(fmt::format("target count: {}", receipt.target_count));
  if (receipt.duplicate) print_line("duplicate: this is the receipt of an earlier send with this dedup id");
  print_line(fmt::format("live targets: {}", receipt.live_count));
  if (wait != Wait::kHandled) return;
  print_line(processing_time_text(receipt.processing_time));
  for (const Receipt::Outcome& outcome : receipt.outcomes) print_line(outcome_text(outcome));
}

void print_receipt_json(const Receipt& receipt, Wait wait) {
  print_json_object([&](JsonWriter& json) {
    json.field("messageId", receipt.id);
    json.field("traceId", receipt.trace_id);
    json.field("targetCount", receipt.target_count);
    json.field("liveCount", receipt.live_count);
    json.field("duplicate", receipt.duplicate);
    if (wait != Wait::kHandled) return;
    json.field("processingTimeMs", receipt.processing_time);
    json.name("outcomes").array(receipt.outcomes, [&](const Receipt::Outcome& outcome) {
      json.object([&] {
        json.field("group", outcome.group);
        json.field("outcome", outcome_word(outcome));
        outcome.acked() ? write_payload(json, "reply", outcome.reply) : json.field("reason", outcome.reason);
      });
    });
  });
}

void require_acks(const Receipt& receipt) {
  if (receipt.target_count == 0) {
    throw Error{TUOWEI2_NOT_FOUND,
                "the message is stored but has no target: no group subscribes to its event"};
  }
  for (const Receipt::Outcome& outcome : receipt.outcomes) {
    if (!outcome.acked())
      throw Error{TUOWEI2_INVALID, "the message was not acked by " + outcome_text(outcome)};
  }
}

void Tally::Range::include(std::uint64_t value) {
  least = std::min(least, value);
  most = std::max(most, value);
}

std::string Tally::Range::text() const {
  return least == most ? std::to_string(most) : fmt::format("{} to {}", least, most);
}

void Tally::add(const Receipt& receipt) {
  ++count_;
  if (receipt.duplicate) {
    ++duplicates_;
    return;
  }
  unrouted_ += receipt.target_count == 0 ? 1 : 0;
  ids_.include(receipt.id);
  targets_.include(receipt.target_count);
  processing_time_ += receipt.processing_time;
}

void Tally::print(Wait wait) const {
  print_line("sent: " + counted(count_, "message"));
  if (duplicates_ != 0) print_line(fmt::format("duplicates: {}", duplicates_));
  if (count_ == duplicates_) return;
  print_line("message ids: " + ids_.text());
  print_line("target count: " + targets_.text());
  if (unrouted_ != 0) print_line(fmt::format("with no target: {}", unrouted_));
  if (wait == Wait::kHandled) print_line(processing_time_text(processing_time_));
}

}  // namespace tuowei2::cli
