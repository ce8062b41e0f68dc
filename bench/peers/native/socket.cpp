// A Unix stream socket: one system call for each message sent, and one for all that are ready to be read.
#include <sys/socket.h>

#include <array>
#include <utility>
#include <vector>

#include "pair.hpp"

namespace peers {
namespace {

class SocketEnd {
 public:
  SocketEnd(const Work& work, int socket)
      : socket_{socket},
        payload_bytes_{work.payload_bytes},
        // With a core each, asking again is quicker than being woken.
        read_flags_{work.round_trips && work.sender_core != work.receiver_core ? MSG_DONTWAIT : 0} {
    constexpr int kSendBytes = 4 << 20;  // The kernel gives what it allows of this.
    check_call(setsockopt(socket_, SOL_SOCKET, SO_SNDBUF, &kSendBytes, sizeof kSendBytes) == 0,
               "size a socket");
  }

  void write(std::string_view payload) const {
    check_call(::send(socket_, payload.data(), payload.size(), 0) == std::ssize(payload), "send");
  }

  std::string_view read() {
    while (end_ - start_ < payload_bytes_) {
      std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
      end_ -= std::exchange(start_, 0);
      const ssize_t got = recv(socket_, buffer_.data() + end_, buffer_.size() - end_, read_flags_);
      if (got < 0 && errno == EAGAIN) continue;
      check_call(got > 0, "receive");
      end_ += got;
    }
    return {buffer_.data() + std::exchange(start_, start_ + payload_bytes_), payload_bytes_};
  }

 private:
  int socket_;
  std::size_t payload_bytes_;
  int read_flags_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{256} << 10);
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

Peer prepare(const Work& work) {
  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "make a socket pair");
  return make_pair_of<SocketEnd>([=] { return SocketEnd{work, ends[0]}; },
                                 [=] { return SocketEnd{work, ends[1]}; });
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) { return peers::run(argc, argv, peers::prepare); }
