#include "supervisor/http/listener.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>
#include <thread>

#include "os/wait.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor::http {

os::Descriptor listen_on_port(const std::string& address) {
  using namespace std::chrono_literals;
  const auto failure = [&](tuowei2_code code, std::string_view cause) {
    return Error{code, fmt::format("cannot serve HTTP at {}: {}. Set another http-address, or set it to off",
                                   address, cause)};
  };
  const std::size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), address.c_str() + colon + 1, &wanted, &first)) {
    throw failure(TUOWEI2_INVALID, ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found{first, ::freeaddrinfo};

  os::Descriptor listener{::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!listener) throw failure(TUOWEI2_SYSTEM, std::strerror(errno));
  // Lets a restart bind past the last run's closed connections, but never beside another listener.
  const int on = 1;
  ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // A killed supervisor may let go of its folder a moment before its port.
  const Instant deadline = os::steady_now() + 250ms;
  while (::bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0) {
    if (errno != EADDRINUSE) throw failure(TUOWEI2_SYSTEM, std::strerror(errno));
    if (os::steady_now() >= deadline) throw failure(TUOWEI2_NAME_IN_USE, "another program has that port");
    std::this_thread::sleep_for(5ms);
  }
  if (::listen(listener.get(), SOMAXCONN) != 0) throw failure(TUOWEI2_SYSTEM, std::strerror(errno));
  return listener;
}

}  // namespace tuowei2::supervisor::http
