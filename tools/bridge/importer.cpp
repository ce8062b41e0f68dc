// Messages are sent in the stream's order with no gap, each with its position as its dedup id. The supervisor
// knows how far they have come, so after any break it is safe to start again from JetStream's last ack.
#include "bridge/importer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bridge/log.hpp"
#include "bridge/mapping.hpp"
#include "bridge/reader.hpp"
#include "model/dedup_position.hpp"
#include "model/names.hpp"

namespace tuowei2::bridge {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSourcePrefix = "nats/";
constexpr std::size_t kMostPerBatch = 8192;

class Importer {
 public:
  Importer(const Settings& settings, Client& client)
      : settings_{settings},
        client_{client},
        dedup_prefix_{fmt::format("{}{}{}/{}", kDedupPositionPrefix, kSourcePrefix, settings.bridge_stream,
                                  settings.bridge_name)} {}

  void run(Link& link, const std::function<void()>& ready) {
    Reader reader = start_reading(link);
    ready();
    std::vector<Stored> batch;
    while (!stopping()) {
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
    std::vector<const Stored*> wanted;
    for (const Stored& stored : batch) {
      if (matches_any(settings_.bridge_import, event_of(settings_, stored.message.get())) &&
          is_foreign(stored)) {
        wanted.push_back(&stored);
      }
    }
    // The journal is written in order, so the last one vouches for the rest.
    const Stored* unsynced = nullptr;
    for (const Stored* stored : wanted) {
      const bool last = stored == wanted.back();
      if (send(*stored, last ? Wait::kDurable : Wait::kAccepted)) unsynced = last ? nullptr : stored;
      if (interrupted_) return false;
    }
    if (unsynced != nullptr) send(*unsynced, Wait::kDurable);
    return !interrupted_;
  }

  bool is_foreign(const Stored& stored) const {
    const char* origin = nullptr;
    const natsStatus status = natsMsgHeader_Get(stored.message.get(), kOriginHeader, &origin);
    if (status == NATS_PROTOCOL_ERROR) {
      skip(stored, "its headers are malformed, or one is empty");
      return false;
    }
    return status != NATS_OK || origin != settings_.bridge_name;
  }

  /// Waits as long as it takes. False if it can never be sent, or the bridge is stopping.
  bool send(const Stored& stored, Wait wait) {
    dedup_id_.clear();
    fmt::format_to(std::back_inserter(dedup_id_), "{}:{}:{}", dedup_prefix_, stored.sequence, stored.time_ns);
    natsMsg* packed = stored.message.get();
    const Message& message = unpacker_.unpack(packed, event_of(settings_, packed), dedup_id_);
    if (attached_ && wait == Wait::kAccepted && client_.try_send(message)) return true;
    while (!stopping()) {
      try {
        if (!attached_) client_.connect();
        attached_ = true;
        client_.send(message, {.wait = wait, .timeout = 2s});
        trouble_.end("import sends again");
        return true;
      } catch (const Error& failure) {
        if (is_passing(failure.code())) {
          // An unknown outcome's text differs each time, and would fill the log.
          const std::string_view why = failure.what();
          const bool unknown = failure.code() == TUOWEI2_OUTCOME_UNKNOWN;
          trouble_.report(fmt::format("import waits, and will try again: {}",
                                      unknown ? "the supervisor has not confirmed a send" : why));
          rest(50ms);
          continue;
        }
        if (!attached_ || (failure.code() != TUOWEI2_INVALID && failure.code() != TUOWEI2_LIMIT)) throw;
        client_.connect();  // Throws if it is the client that is refused, which is no fault of the message's.
        skip(stored, failure.what());
        return false;
      }
    }
    interrupted_ = true;
    return false;
  }

  static bool is_passing(tuowei2_code code) {
    return code == TUOWEI2_NO_SUPERVISOR || code == TUOWEI2_NOT_SENT || code == TUOWEI2_OUTCOME_UNKNOWN;
  }

  void skip(const Stored& stored, std::string_view reason) const {
    log(LogLevel::kError,
        fmt::format("message {} of stream {}, on {}, is not imported and stays there: {}", stored.sequence,
                    settings_.bridge_stream, in_quotes(natsMsg_GetSubject(stored.message.get())), reason));
  }

  const Settings& settings_;
  Client& client_;
  std::string dedup_prefix_;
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
  return position && position->source.starts_with(kSourcePrefix);
}

}  // namespace tuowei2::bridge
