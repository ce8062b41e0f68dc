#pragma once

#include "common/command.hpp"

namespace tuowei2::bridge {

/// The configuration, checked, with the secrets taken out of its URLs.
struct Settings : config::Settings {
  std::vector<std::string> servers;  // `host:port`, safe to log.
  std::string login;                 // `user:password`, a token, or empty.
  bool tls = false;

  /// Of the local group and of the JetStream consumer.
  std::string durable_name() const { return "bridge-" + bridge_name; }
};

std::vector<tools::Option> options();
/// Throws UsageError, which never quotes a URL.
Settings read_settings(const tools::Arguments& given);

}  // namespace tuowei2::bridge
