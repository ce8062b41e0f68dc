// The asking side of the attach socket.
#pragma once

#include "config/config.hpp"
#include "control/protocol.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::control {

/// Blocks, and is for one thread at a time. A supervisor that hangs up, or is silent until the deadline, is
/// Error{TUOWEI2_NO_SUPERVISOR}; the connection is then of no more use.
class Connection {
 public:
  /// Tries for connect-timeout-ms. Throws TUOWEI2_DENIED if the supervisor's user is not trusted.
  explicit Connection(const config::Settings& settings);
  /// Tries until `deadline`, and at least once.
  Connection(const config::Settings& settings, Instant deadline);

  /// Throws a Refusal as an Error.
  Reply ask(const Request& request, std::span<const int> descriptors, Instant deadline);

  /// ask(), for a request whose answer is an `Answer`.
  template <class Answer>
  Answer ask_for(const Request& request, Instant deadline) {
    return expect<Answer>(ask(request, {}, deadline));
  }

  template <class Answer>
  static Answer expect(Reply reply) {
    if (!std::holds_alternative<Answer>(reply)) throw_wrong_answer();
    return std::get<Answer>(std::move(reply));
  }

  // The two halves of ask(), for one who waits on socket() in between.
  void send(const Request& request, std::span<const int> descriptors, Instant deadline);
  Reply receive(Instant deadline);

  /// Those that came with the last reply.
  std::vector<os::Descriptor> take_descriptors() { return std::exchange(received_, {}); }
  int socket() const { return socket_.get(); }

 private:
  [[noreturn]] static void throw_wrong_answer();
  [[noreturn]] void throw_unanswered(std::string_view how) const;
  void receive_exactly(std::span<std::byte> into, Instant deadline);

  std::string address_;
  os::Descriptor socket_;
  std::vector<os::Descriptor> received_;
};

}  // namespace tuowei2::control
