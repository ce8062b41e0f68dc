#include "support/http.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>

#include "os/socket.hpp"
#include "os/wait.hpp"
#include "support/wait.hpp"

namespace tuowei2::support {

os::Descriptor connect_http(const std::string& address) {
  auto socket = os::Descriptor::checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  const sockaddr_in peer{.sin_family = AF_INET,
                         .sin_port = htons(std::stoi(address.substr(address.find(':') + 1))),
                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) != 0) return {};
  return socket;
}

std::string exchange_http(const std::string& address, std::string_view request) {
  const os::Descriptor socket = connect_http(address);
  std::string response;
  if (!socket) return response;
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::array<char, 16384> buffer{};
  while (os::wait_readable(socket.get(), os::steady_now() + kPatience)) {
    const ssize_t got = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (got <= 0) break;
    response.append(buffer.data(), got);
  }
  return response;
}

std::string get_http(const std::string& address, const std::string& path) {
  return exchange_http(address, "GET " + path + " HTTP/1.0\r\nHost: " + address + "\r\n\r\n");
}

std::string body_of(const std::string& response) {
  const std::size_t blank_line = response.find("\r\n\r\n");
  return blank_line == std::string::npos ? "" : response.substr(blank_line + 4);
}

}  // namespace tuowei2::support
