// Every configuration key. Precedence: flag, TUOWEI2_<KEY> variable, file, default.
#pragma once

#include <string>
#include <utility>

#include "model/settings.hpp"
#include "os/wait.hpp"

namespace tuowei2::config {

enum class Fsync : std::uint8_t { kBatch, kAlways };
enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarn, kError, kOff };

LogLevel parse_log_level(std::string_view text);
/// Empty if it is no level.
std::string_view format_log_level(LogLevel level);

struct Settings {
  /// A loopback `host:port` in one spelling (`localhost` has become `127.0.0.1`), or an absolute socket path.
  std::string registry_address = "127.0.0.1:9876";
  /// `host:port`, or empty for off. Already follows `registry_address` where it was not set.
  std::string http_address = "127.0.0.1:9876";

  std::string persist_dir;  // Empty: not configured.
  std::uint64_t segment_bytes = std::uint64_t{64} << 20;
  std::uint32_t keep_segments = 7;
  Fsync fsync = Fsync::kBatch;
  Duration fsync_interval = std::chrono::milliseconds{100};

  std::uint64_t max_payload_bytes = std::uint64_t{8} << 20;
  std::uint32_t max_clients = 1024;
  std::uint64_t max_shm_bytes = std::uint64_t{4} << 30;
  Duration dedup_window = std::chrono::minutes{2};
  std::uint32_t max_dedup_ids = 1'000'000;

  GroupSettings group_defaults = built_in_group_settings();
  std::vector<GroupConfig> groups;

  std::vector<std::string> allow_users;  // Names or numbers, as written.
  std::vector<std::string> allow_groups;
  std::string supervisor_user = "tuowei2";

  std::string instance_name;  // Empty: make a unique one.
  std::uint32_t weight = 1;
  Duration heartbeat_interval = std::chrono::seconds{10};
  Duration connect_timeout = std::chrono::milliseconds{500};
  Duration send_timeout = std::chrono::seconds{10};
  std::uint32_t global_concurrency = 200;

  std::vector<std::string> bridge_nats;  // URLs, which may hold secrets.
  std::string bridge_name;
  std::vector<std::string> bridge_export;
  std::vector<std::string> bridge_import;
  std::string bridge_stream = "TUOWEI2";
  std::string bridge_prefix = "tuowei2";
  std::uint32_t bridge_replicas = 0;                     // 0: three in a cluster, or else one.
  Duration bridge_max_age = std::chrono::hours{7 * 24};  // 0: for ever.
  std::string bridge_creds;
  std::string bridge_tls_ca;
  std::string bridge_tls_cert;
  std::string bridge_tls_key;

  os::Idle idle = os::Idle::kAdaptive;
  LogLevel log_level = LogLevel::kInfo;
  bool log_messages = false;
};

struct Sources {
  std::string file;                                        // Empty: none.
  std::vector<std::pair<std::string, std::string>> flags;  // Key and value; a later one wins.
};

/// Reads the file, the environment and the flags. Throws an Error that names the source, line and key at
/// fault.
Settings load(const Sources& sources);

}  // namespace tuowei2::config
