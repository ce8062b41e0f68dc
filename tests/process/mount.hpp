// Mounts that only this test process and its children see, and that cannot outlive them.
#pragma once

#include <sched.h>
#include <sys/mount.h>

#include "support/child.hpp"

namespace tuowei2::scene {

/// Moves this thread to a mount namespace of its own. False without the privilege.
inline bool may_mount() {
  return unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

/// Call may_mount() first.
class Mount {
 public:
  /// `how` is the arguments of mount(8), but for the folder.
  Mount(std::string folder, support::Command how) : folder_{std::move(folder)} {
    how.insert(how.begin(), "mount");
    how.push_back(folder_);
    const support::Finished mounted = support::run(how);
    if (mounted.status != 0) failure_ = "cannot mount: " + mounted.err;
  }
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount() {
    if (failure_.empty()) umount2(folder_.c_str(), MNT_DETACH);
  }

  static Mount tmpfs(const std::string& folder, const std::string& size) {
    return {folder, {"-t", "tmpfs", "-o", "size=" + size, "tmpfs"}};
  }

  /// Empty if it worked.
  const std::string& failure() const { return failure_; }

 private:
  std::string folder_;
  std::string failure_;
};

}  // namespace tuowei2::scene
