#include "config/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/un.h>

#include <array>
#include <filesystem>

#include "config/values.hpp"
#include "model/names.hpp"

namespace tuowei2::config {
namespace {

struct Endpoint {
  std::string spelling;
  bool loopback = false;
};

Endpoint parse_host(const std::string& host) {
  if (is_word(host, "localhost")) return {"127.0.0.1", true};
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return {host, ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET};
  }
  if (in6_addr v6{}; host.starts_with('[') && host.ends_with(']') &&
                     inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6) == 1) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    const std::string_view shortest = inet_ntop(AF_INET6, &v6, text.data(), text.size());
    return {fmt::format("[{}]", shortest), shortest == "::1"};
  }
  constexpr std::string_view kHostCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
  return {host.find_first_not_of(kHostCharacters) == std::string::npos ? host : ""};
}

Endpoint parse_endpoint(std::string_view text, std::string_view alternative) {
  const std::size_t colon = text.rfind(':');
  Endpoint endpoint;
  if (colon != std::string_view::npos) endpoint = parse_host(std::string{text.substr(0, colon)});
  if (endpoint.spelling.empty()) {
    throw Error{TUOWEI2_INVALID, fmt::format("{} is not an address: write it like 127.0.0.1:9876, or {}",
                                             in_quotes(text), alternative)};
  }
  const auto port = naming("port", [&] { return parse_count(text.substr(colon + 1), 1, 65'535); });
  endpoint.spelling += fmt::format(":{}", port);
  return endpoint;
}

std::string parse_socket_path(std::string_view text) {
  std::error_code error;
  const std::string path = std::filesystem::absolute(text, error).lexically_normal();
  if (error || path.ends_with('/')) {
    throw Error{TUOWEI2_INVALID,
                fmt::format("{} names no socket: write it like /run/tuowei2/socket", in_quotes(text))};
  }
  check_text("the socket path", path, sizeof(sockaddr_un::sun_path) - 1);
  return path;
}

}  // namespace

std::string parse_registry_address(std::string_view text) {
  if (text.find('/') != std::string_view::npos && text.find("://") == std::string_view::npos) {
    return parse_socket_path(text);
  }
  const Endpoint endpoint = parse_endpoint(text, "as a socket path like /run/tuowei2/socket");
  if (!endpoint.loopback) {
    throw Error{TUOWEI2_INVALID,
                fmt::format("{} is not a loopback address: shared memory stays on one host, so use one like "
                            "127.0.0.1:9876, or a socket path. Only http-address can face the network",
                            in_quotes(text))};
  }
  return endpoint.spelling;
}

std::string parse_http_address(std::string_view text) {
  return is_word(text, "off") ? "" : parse_endpoint(text, "off").spelling;
}

}  // namespace tuowei2::config
