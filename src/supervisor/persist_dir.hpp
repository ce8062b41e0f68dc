#pragma once

#include <string>

#include "model/types.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::supervisor {

/// The folder to use: `configured`, which must exist and be writable, or the default, which is made if need
/// be.
std::string prepare_persist_dir(const std::string& configured);

/// A file in persist-dir that tells a supervisor which clients of an earlier one are alive. Each holds a lock
/// on the byte at its channel's id, which ends with its process.
class RollCall {
 public:
  explicit RollCall(const std::string& persist_dir);

  /// Read-only, for the client to keep.
  os::Descriptor lock_for(ChannelId channel) const;
  bool is_alive(ChannelId channel) const;

 private:
  std::string path_;
  os::Descriptor file_;
};

}  // namespace tuowei2::supervisor
