// ZeroMQ: two PAIR sockets over ipc://. Its own thread batches what is sent singly.
#include <zmq.h>

#include "pair.hpp"

namespace peers {
namespace {

class ZeroMqEnd {
 public:
  ZeroMqEnd(const Work& work, int (*attach)(void*, const char*)) {
    zmq_msg_init(&message_);
    constexpr int kQueued = 10'000;
    for (const int option : {ZMQ_SNDHWM, ZMQ_RCVHWM}) {
      check_call(zmq_setsockopt(socket_, option, &kQueued, sizeof kQueued) == 0, "size a queue");
    }
    constexpr int kRetryMs = 1;
    check_call(zmq_setsockopt(socket_, ZMQ_RECONNECT_IVL, &kRetryMs, sizeof kRetryMs) == 0,
               "set the retry time");
    check_call(attach(socket_, ("ipc://" + work.address).c_str()) == 0, "attach");
    write("hello");  // Both ends greet, so that connecting is not timed.
    read();
  }
  ZeroMqEnd(const ZeroMqEnd&) = delete;
  ZeroMqEnd& operator=(const ZeroMqEnd&) = delete;
  /// Waits until all that was written has left.
  ~ZeroMqEnd() {
    zmq_close(socket_);
    zmq_ctx_term(context_);
  }

  void write(std::string_view payload) const {
    check_call(zmq_send(socket_, payload.data(), payload.size(), 0) >= 0, "send");
  }

  std::string_view read() {
    check_call(zmq_msg_recv(&message_, socket_, 0) >= 0, "receive");
    return {static_cast<const char*>(zmq_msg_data(&message_)), zmq_msg_size(&message_)};
  }

 private:
  void* context_ = zmq_ctx_new();
  void* socket_ = zmq_socket(context_, ZMQ_PAIR);
  zmq_msg_t message_{};
};

Peer prepare(const Work& work) {
  return make_pair_of<ZeroMqEnd>([=] { return ZeroMqEnd{work, zmq_connect}; },
                                 [=] { return ZeroMqEnd{work, zmq_bind}; });
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) { return peers::run(argc, argv, peers::prepare); }
