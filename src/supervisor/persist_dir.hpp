#pragma once

#include <string>

#include "model/types.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::supervisor {

/// The folder to use: `configured`, which must exist and be writable, or the default, which is made if need
/// be.
std::string prepare_persist_dir(const std::string& configured);

/// A file in persist-dir through which a supervisor and the clients of an earlier one learn of each other.
///
/// Each client holds a lock on the byte at its channel's id, which ends with its process. The file's first
/// word counts supervisors: a client that sees it move starts nothing that an earlier one handed over.
class RollCall {
 public:
  /// Counts this supervisor in. The folder's lock must be held.
  explicit RollCall(const std::string& persist_dir);

  /// Read-only, for the client to keep.
  os::Descriptor lock_for(ChannelId channel) const;
  bool is_alive(ChannelId channel) const;

 private:
  std::string path_;
  os::Descriptor file_;
};

}  // namespace tuowei2::supervisor
