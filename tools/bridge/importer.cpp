// Messages are sent in the stream's order with no gap, each with its position as its dedup id. The supervisor
// knows how far they have come, so after any break it is safe to start again from JetStream's last ack.
//
// A message that cannot be sent gives its position to a stand-in, which the bridge's own group makes a dead
// letter. Redriving that reads the message from the stream again.
#include "bridge/importer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bridge/log.hpp"
#include "bridge/mapping.hpp"
#include "bridge/reader.hpp"
#include "model/dedup_position.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"

namespace tuowei2::bridge {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSourcePrefix = "nats/";
constexpr std::string_view kRedrivenPrefix = "tuowei2-redriven:";
constexpr std::size_t kMostPerBatch = 8192;

class Importer {
 public:
  Importer(const Settings& settings, Client& client)
      : settings_{settings},
        client_{client},
        dedup_prefix_{fmt::format("{}{}{}/{}", kDedupPositionPrefix, kSourcePrefix, settings.bridge_stream,
                                  settings.bridge_name)},
        stand_in_event_{"tuowei2.unimported." + settings.bridge_name},
        stand_ins_{client.subscribe({.group = settings.durable_name() + ".import",
                                     .events = {stand_in_event_},
                                     .ack_timeout = 0s,
                                     .max_retry = TUOWEI2_UNLIMITED})} {}

  void run(Link& link, const std::function<void()>& ready) {
    Reader reader = start_reading(link);
    ready();
    std::vector<Stored> batch;
    while (!stopping()) {
      settle_stand_ins(link);
      batch.clear();
      while (batch.size() < kMostPerBatch) {
        std::optional<Stored> stored = reader.next(batch.empty() ? kGlance : 0ms);
        if (!stored) break;
        batch.push_back(std::move(*stored));
      }
      if (batch.empty() || !make_durable(batch)) continue;
      const Stored& furthest = *std::ranges::max_element(batch, {}, &Stored::sequence);
      resume_at_ = std::max(resume_at_, furthest.sequence + 1);
      must(natsConnection_PublishString(link.connection(), natsMsg_GetReply(furthest.message.get()), "+ACK"),
           "ack");
    }
    natsConnection_FlushTimeout(link.connection(), kPatience.count());  // A lost ack only costs a resend.
  }

 private:
  enum class Origin : std::uint8_t { kHere, kElsewhere, kUnreadable };

  /// The old consumer would give new messages ahead of those that it had sent us in vain, and it cannot be
  /// rewound. So it is made again, at its last ack.
  Reader start_reading(Link& link) {
    const std::string name = settings_.durable_name();
    if (std::exchange(stream_created_, link.stream().Created) != link.stream().Created) resume_at_ = 0;
    ConsumerInfo old;
    jsErrCode code{};
    const natsStatus found =
        js_GetConsumerInfo(Into{old}, link.jetstream(), link.stream_name(), name.c_str(), nullptr, &code);
    if (code != JSConsumerNotFoundErr) {
      must(found, "look up the consumer");
      resume_at_ = std::max(old->AckFloor.Stream + 1, old->Config->OptStartSeq);
      must(js_DeleteConsumer(link.jetstream(), link.stream_name(), name.c_str(), nullptr, nullptr),
           "replace the consumer");
    }

    if (const std::uint64_t first = link.stream().State.FirstSeq; resume_at_ != 0 && resume_at_ < first) {
      log(LogLevel::kWarn,
          fmt::format("messages {} to {} have left stream {}, so any that match were not imported",
                      resume_at_, first - 1, link.stream_name()));
      resume_at_ = first;
    }

    const std::string cover = covering_pattern(settings_.bridge_import);
    const std::string filter = settings_.bridge_prefix + '.' + cover;
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.Durable = name.c_str();
    if (cover != ">") config.FilterSubject = filter.c_str();
    config.DeliverPolicy = js_DeliverByStartSequence;
    config.OptStartSeq = std::max<std::uint64_t>(resume_at_, 1);
    config.AckPolicy = js_AckAll;
    config.AckWait = Duration{30s}.count();
    config.MaxAckPending = 4 * kMostPerBatch;
    return Reader{link, config};
  }

  /// False if the bridge stopped first.
  bool make_durable(std::vector<Stored>& batch) {
    std::vector<std::pair<const Stored*, Origin>> wanted;
    for (const Stored& stored : batch) {
      if (!matches_any(settings_.bridge_import, event_of(settings_, stored.message.get()))) continue;
      const Origin origin = read_origin(stored.message.get());
      if (origin != Origin::kHere) wanted.emplace_back(&stored, origin);
    }
    // The journal is written in order, so the last one vouches for the rest.
    for (const auto& [stored, origin] : wanted) {
      const Wait wait = stored == wanted.back().first ? Wait::kDurable : Wait::kAccepted;
      dedup_id_.clear();
      fmt::format_to(std::back_inserter(dedup_id_), "{}:{}:{}", dedup_prefix_, stored->sequence,
                     stored->time_ns);
      if (const auto why = carry(stored->message.get(), origin, wait)) send_stand_in(*stored, *why, wait);
      if (interrupted_) return false;
    }
    return true;
  }

  /// Only once for a message: nats.c reports malformed headers only when it first parses them.
  Origin read_origin(natsMsg* packed) const {
    const char* name = nullptr;
    const natsStatus status = natsMsgHeader_Get(packed, kOriginHeader, &name);
    if (status == NATS_PROTOCOL_ERROR) return Origin::kUnreadable;
    return status == NATS_OK && name == settings_.bridge_name ? Origin::kHere : Origin::kElsewhere;
  }

  /// Sends it under `dedup_id_`. Returns the reason if it breaks a rule or a limit.
  std::optional<std::string> carry(natsMsg* packed, Origin origin, Wait wait) {
    if (origin == Origin::kUnreadable) return "its headers are malformed, or one is empty";
    try {
      send(unpacker_.unpack(packed, event_of(settings_, packed), dedup_id_), wait);
      return std::nullopt;
    } catch (const Error& failure) {
      if (!attached_ || (failure.code() != TUOWEI2_INVALID && failure.code() != TUOWEI2_LIMIT)) throw;
      client_.connect();  // Throws if it is the client that is refused, which is no fault of the message's.
      return failure.what();
    }
  }

  /// Waits as long as it takes, unless the bridge stops.
  void send(const Message& message, Wait wait) {
    if (attached_ && wait == Wait::kAccepted && client_.try_send(message)) return;
    while (!stopping()) {
      try {
        if (!attached_) client_.connect();
        attached_ = true;
        client_.send(message, {.wait = wait, .timeout = 2s});
        trouble_.end("import sends again");
        return;
      } catch (const Error& failure) {
        if (!is_passing(failure.code())) throw;
        // An unknown outcome's text differs each time, and would fill the log.
        const std::string_view why = failure.what();
        const bool unknown = failure.code() == TUOWEI2_OUTCOME_UNKNOWN;
        trouble_.report(fmt::format("import waits, and will try again: {}",
                                    unknown ? "the supervisor has not confirmed a send" : why));
        rest(50ms);
      }
    }
    interrupted_ = true;
  }

  static bool is_passing(tuowei2_code code) {
    return code == TUOWEI2_NO_SUPERVISOR || code == TUOWEI2_NOT_SENT || code == TUOWEI2_OUTCOME_UNKNOWN;
  }

  std::string describe_refusal(std::uint64_t sequence, const natsMsg* packed, std::string_view why) const {
    const std::string_view subject = natsMsg_GetSubject(packed);
    const std::string whole =
        fmt::format("message {} of stream {}, on {}, is not imported: {}", sequence, settings_.bridge_stream,
                    in_quotes(subject.substr(0, kMaxNameBytes)), why);
    return printable(whole.substr(0, kMaxReasonBytes));
  }

  void send_stand_in(const Stored& stored, std::string_view why, Wait wait) {
    const std::string reason = describe_refusal(stored.sequence, stored.message.get(), why);
    log(LogLevel::kError, fmt::format("{}. It is a dead letter of group {}", reason, stand_ins_.group()));
    // Until then there may be no group to collect it.
    while (!stopping() && !stand_ins_.wait_attached(kGlance)) continue;
    interrupted_ = stopping();
    if (interrupted_) return;
    send({.event = stand_in_event_, .headers = {{"reason", reason}}, .dedup_id = dedup_id_}, wait);
  }

  void settle_stand_ins(Link& link) {
    while (!stopping()) {
      std::vector<Deferred> taken = stand_ins_.take(1);
      if (taken.empty()) return;
      Deferred& stand_in = taken.front();
      stand_in.settle(stand_in.redriven() ? import_again(link, stand_in)
                                          : fatal(std::string{stand_in.header("reason").value_or("")}));
    }
  }

  Result import_again(Link& link, const ReceivedMessage& stand_in) {
    const DedupPosition position = as_position(stand_in.dedup_id()).value_or(DedupPosition{});
    if (position.number == 0) return fatal("it stands for no message of the stream");
    NatsMessage packed;
    const natsStatus status =
        js_GetMsg(Into{packed}, link.jetstream(), link.stream_name(), position.number, nullptr, nullptr);
    if (status != NATS_NOT_FOUND) must(status, "read a redriven message");
    if (!packed || std::cmp_not_equal(natsMsg_GetTime(packed.get()), position.time))
      return fatal(fmt::format("message {} has left stream {}", position.number, link.stream_name()));
    // Import has passed its position, so that would be taken for a repeat.
    dedup_id_ = fmt::format("{}{}", kRedrivenPrefix, stand_in.id());
    if (const auto why = carry(packed.get(), read_origin(packed.get()), Wait::kDurable))
      return fatal(describe_refusal(position.number, packed.get(), *why));
    return interrupted_ ? retry_after(0s, "the bridge stopped") : ack();
  }

  const Settings& settings_;
  Client& client_;
  std::string dedup_prefix_;
  std::string stand_in_event_;
  Poller stand_ins_;
  std::string dedup_id_;
  Unpacker unpacker_;
  Trouble trouble_;
  bool attached_ = false;
  bool interrupted_ = false;
  // For when the consumer is gone. Starting earlier is only slower.
  std::int64_t stream_created_ = 0;
  std::uint64_t resume_at_ = 0;
};

}  // namespace

void run_import(const Settings& settings, Client& client) {
  Importer importer{settings, client};
  keep_connected(settings, "import", [&](Link& link, const auto& ready) { importer.run(link, ready); });
}

bool was_imported(const ReceivedMessage& message) {
  const std::optional<DedupPosition> position = as_position(message.dedup_id());
  return position ? position->source.starts_with(kSourcePrefix)
                  : message.dedup_id().starts_with(kRedrivenPrefix);
}

}  // namespace tuowei2::bridge
