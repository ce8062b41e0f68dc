#include <map>

#include "cli/client.hpp"
#include "cli/direct.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "cli/send_lines.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

/// One publisher for each event, opened at its first message.
class DirectSender {
 public:
  explicit DirectSender(const Arguments& given)
      : ring_bytes_{given.parsed("--ring-size", config::parse_size, 1U, layout::kMaxDirectRingBytes)},
        subscribers_{
            given.parsed("--subscribers", config::parse_count, 0U, layout::kMaxDirectPeers).value_or(0)},
        timeout_{given.parsed("--timeout", config::parse_duration, std::chrono::milliseconds{1})
                     .value_or(config::load(given.config_sources()).send_timeout)},
        client_{make_client(given)} {}

  /// Makes the ring large enough for this, unless the user has chosen its size.
  void expect(std::size_t payload_bytes) {
    if (!ring_bytes_) ring_bytes_ = std::max<std::size_t>(2 * payload_bytes, 1);
  }

  void send(std::string_view event, std::string_view payload) {
    auto found = publishers_.find(event);
    if (found == publishers_.end()) found = publishers_.emplace(event, open(std::string{event})).first;
    found->second.publisher.send(payload, timeout_);
  }

  void report(bool as_json) const {
    for (const auto& [event, opened] : publishers_) {
      const std::uint64_t sent = opened.publisher.sent();
      const std::size_t subscribers = std::max(opened.subscribers, opened.publisher.subscribers());
      if (as_json) {
        print_json_object([&](JsonWriter& json) {
          json.field("event", event);
          json.field("sent", sent);
          json.field("subscriberCount", subscribers);
        });
      } else {
        print_line(fmt::format("{}: sent {} to {}", printable(event), counted(sent, "message"),
                               counted(subscribers, "subscriber")));
      }
      if (subscribers == 0) {
        note(fmt::format("nobody got {}, as the direct lane keeps nothing: to wait, add --subscribers 1",
                         event));
      }
    }
  }

 private:
  struct Opened {
    DirectPublisher publisher;
    std::size_t subscribers;  // At first. They may leave as soon as they have read.
  };

  Opened open(const std::string& event) {
    DirectPublisher publisher = client_.publish_direct({.event = event, .ring_bytes = ring_bytes_});
    if (!publisher.wait_for_subscribers(subscribers_, timeout_)) {
      throw Error{
          TUOWEI2_NOT_SENT,
          fmt::format("only {} of {} joined {} in time: start the rest, or raise --timeout",
                      publisher.subscribers(), counted(subscribers_, "subscriber"), in_quotes(event))};
    }
    const std::size_t subscribers = publisher.subscribers();
    return {std::move(publisher), subscribers};
  }

  std::optional<std::uint64_t> ring_bytes_;
  std::size_t subscribers_;
  Duration timeout_;
  Client client_;
  std::map<std::string, Opened, std::less<>> publishers_;
};

void send_direct_lines(DirectSender& sender, os::Input& input, bool as_json) {
  MessageParser parser;
  std::uint64_t line = 1;
  try {
    for (; const std::optional<std::string_view> text = input.read_line(); ++line) {
      const Message* message = parse_line(parser, *text);
      if (message == nullptr) continue;
      if (!message->key.empty() || !message->trace_id.empty() || !message->dedup_id.empty() ||
          !message->headers.empty()) {
        throw Error{TUOWEI2_INVALID,
                    "a direct message has only an event and a payload: remove the other fields, or --direct"};
      }
      sender.send(message->event, message->payload);
    }
  } catch (const Error& failure) {
    sender.report(as_json);
    throw Error{failure.code(), fmt::format("{0}: line {1}: {2} (nothing from line {1} on was sent)",
                                            input.name(), line, failure.what())};
  }
}

}  // namespace

void send_direct(const Arguments& given, std::size_t max_line_bytes) {
  given.exclude("--direct", {"--key", "--trace-id", "--header", "--dedup-id", "--wait", "--sync"});
  DirectSender sender{given};
  if (given.has("--jsonl")) {
    os::Input input{given.text("--jsonl"), max_line_bytes};
    send_direct_lines(sender, input, given.has("--json"));
  } else {
    std::string payload = given.text("--payload");
    if (given.has("--payload-file")) {
      payload =
          os::Input{given.text("--payload-file"), layout::max_direct_payload(layout::kMaxDirectRingBytes)}
              .read_all();
    }
    sender.expect(payload.size());
    sender.send(given.text("--event"), payload);
  }
  sender.report(given.has("--json"));
}

}  // namespace tuowei2::cli
