// NATS JetStream through nats.c: a file stream, asynchronous publishes, and a durable push consumer whose one
// ack covers all before it. Each process ends with its work, so only messages are freed.
#include <nats/nats.h>

#include <stdexcept>

#include "harness.hpp"

namespace peers {
namespace {

constexpr const char* kSubject = "bench";
constexpr std::int64_t kPatienceMs = 30'000;
constexpr std::uint64_t kBatch = 1000;

void must(natsStatus status, const char* action) {
  if (status == NATS_OK) return;
  throw std::runtime_error{std::string{"NATS: cannot "} + action + ": " + natsStatus_GetText(status)};
}

jsCtx* connect(const Work& work) {
  natsOptions* options = nullptr;
  must(natsOptions_Create(&options), "make options");
  must(natsOptions_SetURL(options, work.address.c_str()), "set the URL");
  must(natsOptions_SetSendAsap(options, work.rate != 0), "choose when to send");
  natsConnection* connection = nullptr;
  must(natsConnection_Connect(&connection, options), "connect");

  jsOptions limits;
  jsOptions_Init(&limits);
  limits.Wait = kPatienceMs;
  limits.PublishAsync.MaxPending = 4 * kBatch;
  limits.PublishAsync.StallWait = kPatienceMs;
  jsCtx* jetstream = nullptr;
  must(natsConnection_JetStream(&jetstream, connection, &limits), "use JetStream");
  return jetstream;
}

void make_stream(const Work& work) {
  jsStreamConfig stream;
  jsStreamConfig_Init(&stream);
  stream.Name = kSubject;  // A stream's subject is its name, unless it is given others.
  stream.Storage = js_FileStorage;
  must(js_AddStream(nullptr, connect(work), &stream, nullptr, nullptr), "make the stream");
}

void send(Source& source) {
  jsCtx* jetstream = connect(source.work());
  source.begin();
  while (source.has_more()) {
    const std::string_view payload = source.next();
    must(js_PublishAsync(jetstream, kSubject, payload.data(), static_cast<int>(payload.size()), nullptr),
         "publish");
  }
  must(js_PublishAsyncComplete(jetstream, nullptr), "wait until all is stored");
}

void receive(Sink& sink, std::uint32_t group) {
  const std::string name = "group" + std::to_string(group);
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Config.Durable = name.c_str();
  options.Config.AckPolicy = js_AckAll;
  options.Config.MaxAckPending = 8 * kBatch;
  natsSubscription* subscription = nullptr;
  must(js_SubscribeSync(&subscription, connect(sink.work()), kSubject, nullptr, &options, nullptr),
       "subscribe");
  sink.begin();
  while (sink.has_more()) {
    natsMsg* message = nullptr;
    must(natsSubscription_NextMsg(&message, subscription, kPatienceMs), "receive");
    sink.take({natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))});
    if (!sink.has_more()) {
      must(natsMsg_AckSync(message, nullptr, nullptr), "ack the last");
    } else if (sink.count() % kBatch == 0) {
      must(natsMsg_Ack(message, nullptr), "ack");
    }
    natsMsg_Destroy(message);
  }
}

Peer prepare(const Work& work) {
  return {.send = send, .receive = receive, .set_up = [=] { make_stream(work); }};
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) { return peers::run(argc, argv, peers::prepare); }
