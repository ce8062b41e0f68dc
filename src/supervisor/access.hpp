#pragma once

#include "config/config.hpp"
#include "os/process.hpp"

namespace tuowei2::supervisor {

/// Who may connect, and who may change things.
class Access {
 public:
  /// Throws Error for a user or group that does not exist.
  explicit Access(const config::Settings& settings);

  // Each throws Error{TUOWEI2_DENIED}, naming the user.
  void check_may_connect(const os::Credentials& peer) const;
  static void check_may_operate(const os::Credentials& peer);

 private:
  std::vector<uid_t> users_;
  std::vector<gid_t> groups_;
};

}  // namespace tuowei2::supervisor
