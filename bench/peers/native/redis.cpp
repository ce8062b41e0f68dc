// Redis Streams through hiredis: pipelined XADD, and a consumer group that acks each batch with one XACK.
#include <hiredis.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "harness.hpp"

namespace peers {
namespace {

using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;
using Words = std::vector<std::string_view>;

std::string_view text_of(const redisReply* reply) { return {reply->str, reply->len}; }

class Connection {
 public:
  explicit Connection(const Work& work) : context_{redisConnectUnix(work.address.c_str()), redisFree} {
    check(context_->err == 0);
  }

  std::size_t unanswered() const { return unanswered_; }

  void queue(const Words& words) {
    starts_.clear();
    sizes_.clear();
    for (const std::string_view word : words) {
      starts_.push_back(word.data());
      sizes_.push_back(word.size());
    }
    const int count = static_cast<int>(words.size());
    check(redisAppendCommandArgv(context_.get(), count, starts_.data(), sizes_.data()) == REDIS_OK);
    ++unanswered_;
  }

  void flush() {
    for (int done = 0; done == 0;) check(redisBufferWrite(context_.get(), &done) == REDIS_OK);
  }

  /// Waits until at most `left` commands are unanswered, and returns the last answer.
  Reply collect(std::size_t left = 0) {
    Reply reply{nullptr, freeReplyObject};
    for (; unanswered_ > left; --unanswered_) {
      void* raw = nullptr;
      check(redisGetReply(context_.get(), &raw) == REDIS_OK);
      reply.reset(static_cast<redisReply*>(raw));
      if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error{std::string{text_of(reply.get())}};
    }
    return reply;
  }

 private:
  void check(bool worked) const {
    if (!worked) throw std::runtime_error{std::string{"Redis: "} + context_->errstr};
  }

  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
  std::vector<const char*> starts_;
  std::vector<std::size_t> sizes_;
  std::size_t unanswered_ = 0;
};

void send(Source& source) {
  constexpr std::size_t kPipeline = 1000;
  Connection redis{source.work()};
  Words add{"XADD", "bench", "*", "p", {}};
  source.begin();
  while (source.has_more()) {
    std::size_t batch = 0;
    do {
      add.back() = source.next();
      redis.queue(add);
    } while (++batch < kPipeline && source.has_due());
    redis.flush();
    // Only for older batches, so that the server always has work and a paced send seldom waits.
    if (redis.unanswered() >= batch + 32) redis.collect(batch + 16);
  }
  redis.collect();
}

void receive(Sink& sink, std::uint32_t group) {
  Connection redis{sink.work()};
  const std::string name = std::to_string(group);
  redis.queue({"XGROUP", "CREATE", "bench", name, "0", "MKSTREAM"});
  redis.collect();
  const Words read{"XREADGROUP", "GROUP", name,      "only",  "COUNT", "1000",
                   "BLOCK",      "0",     "STREAMS", "bench", ">"};
  sink.begin();
  while (sink.has_more()) {
    redis.queue(read);
    const Reply reply = redis.collect();
    const redisReply* entries = reply->element[0]->element[1];
    Words ack{"XACK", "bench", name};
    for (const redisReply* entry : std::span{entries->element, entries->elements}) {
      sink.take(text_of(entry->element[1]->element[1]));
      ack.push_back(text_of(entry->element[0]));
    }
    redis.queue(ack);  // It leaves with the next read.
  }
  redis.collect();
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) {
  return peers::run(argc, argv, [](const peers::Work&) { return peers::Peer{peers::send, peers::receive}; });
}
