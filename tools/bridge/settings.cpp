#include "bridge/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bridge/mapping.hpp"
#include "model/names.hpp"
#include "os/input.hpp"

namespace tuowei2::bridge {
namespace {

using tools::UsageError;

/// Each is named after its key, less `bridge-`.
std::vector<tools::Option> own_options() {
  constexpr auto kAny = tools::Times::kAny;
  return {{"--nats", "URL", "A NATS server, as nats://host:port or tls://host:port; give each of a cluster",
           kAny},
          {"--name", "HOST", "This host's name, which no other bridge on the stream may have"},
          {"--export", "PATTERN", "Local events to publish to NATS", kAny},
          {"--import", "PATTERN", "Events from NATS to send here", kAny},
          {"--stream", "NAME", "The JetStream stream (default TUOWEI2)"},
          {"--prefix", "SUBJECT", "What comes before the event in a subject (default tuowei2)"},
          {"--replicas", "N", "Of a stream that this creates (default 3 in a cluster)"},
          {"--max-age", "DURATION", "How long a stream that this creates keeps a message (default 7d)"},
          {"--creds", "FILE", "A NATS credentials file"},
          {"--tls-ca", "FILE", "The authority that signed the servers' certificates"},
          {"--tls-cert", "FILE", "This client's certificate"},
          {"--tls-key", "FILE", "Its private key"}};
}

bool has_only(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return is_letter_or_digit(letter) || punctuation.find(letter) != std::string_view::npos;
  });
}

void check_token(std::string_view option, std::string_view text) {
  constexpr std::size_t kMostBytes = 64;
  if (has_only(text, "-_") && text.size() <= kMostBytes) return;
  throw UsageError{
      fmt::format("{} {} must be 1 to {} letters, digits, - or _", option, in_quotes(text), kMostBytes)};
}

void check_subject(std::string_view option, const std::string& text, void (*check)(std::string_view)) {
  tools::blaming(option, [&] {
    check(text);
    check_fits_subject(text);
  });
}

void add_server(std::string_view url, Settings& to) {
  constexpr std::string_view kAfterScheme = "://";
  const UsageError malformed{
      "--nats: write each URL as nats://[user:password@]host:port or tls://..., with a comma in a password "
      "as %2C"};
  if (const std::size_t end = url.find(kAfterScheme); end != std::string_view::npos) {
    const bool tls = config::is_word(url.substr(0, end), "tls");
    if (!tls && !config::is_word(url.substr(0, end), "nats")) throw UsageError{malformed};
    to.tls = to.tls || tls;
    url.remove_prefix(end + kAfterScheme.size());
    if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
      const std::string login = percent_decoded(url.substr(0, at));
      if (!to.login.empty() && to.login != login) throw UsageError{"--nats: the URLs have different logins"};
      to.login = login;
      url.remove_prefix(at + 1);
    }
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::size_t colon = url.rfind(':');
  const bool has_port = colon != std::string_view::npos && !url.ends_with(']');
  const std::string_view port = has_port ? url.substr(colon + 1) : "4222";
  const std::string_view host = has_port ? url.substr(0, colon) : url;
  if (!has_only(host, host.starts_with('[') ? "[]:." : "-_.") || port.empty() || port.size() > 5 ||
      port.find_first_not_of("0123456789") != std::string_view::npos ||
      std::stoi(std::string{port}) > 65535) {
    throw UsageError{malformed};
  }
  to.servers.push_back(fmt::format("{}:{}", host, port));
}

void check(const Settings& settings) {
  if (settings.servers.empty())
    throw UsageError{"give the NATS server with --nats, or as nats under bridge:"};
  if (settings.bridge_name.empty()) throw UsageError{"name this host with --name, or as name under bridge:"};
  if (settings.bridge_export.empty() && settings.bridge_import.empty()) {
    throw UsageError{"there is nothing to carry: give --export or --import"};
  }
  if (settings.bridge_tls_cert.empty() != settings.bridge_tls_key.empty()) {
    throw UsageError{"--tls-cert and --tls-key go together"};
  }
  check_token("--name", settings.bridge_name);
  check_token("--stream", settings.bridge_stream);
  check_subject("--prefix", settings.bridge_prefix, check_event);
  for (const std::string& pattern : settings.bridge_import) check_subject("--import", pattern, check_pattern);
  for (const std::string& pattern : settings.bridge_export) check_subject("--export", pattern, check_pattern);
  // nats.c reads the credentials only once a server has answered.
  for (const std::string& file :
       {settings.bridge_creds, settings.bridge_tls_ca, settings.bridge_tls_cert, settings.bridge_tls_key}) {
    if (!file.empty()) os::Input{file, std::size_t{16} << 20}.read_all();
  }
}

}  // namespace

std::vector<tools::Option> options() {
  std::vector<tools::Option> all = own_options();
  for (const tools::Option& option : tools::config_options()) all.push_back(option);
  return all;
}

Settings read_settings(const tools::Arguments& given) {
  config::Sources sources = given.config_sources();
  for (const tools::Option& option : own_options()) {
    if (!given.has(option.name)) continue;
    std::string joined;
    for (const std::string& value : given.list(option.name)) joined += (joined.empty() ? "" : ",") + value;
    config::Sources alone{.flags = {{"bridge-" + option.name.substr(2), joined}}};
    tools::blaming(option.name, [&] { config::load(alone); });
    sources.flags.push_back(alone.flags.front());
  }
  Settings settings{config::load(sources)};
  settings.tls = !settings.bridge_tls_ca.empty() || !settings.bridge_tls_cert.empty();
  for (const std::string& url : settings.bridge_nats) add_server(url, settings);
  check(settings);
  return settings;
}

}  // namespace tuowei2::bridge
