#include "supervisor/persist_dir.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "model/names.hpp"
#include "os/process.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string default_persist_dir() {
  if (const std::string state = variable("STATE_DIRECTORY"); !state.empty())
    return state.substr(0, state.find(':'));
  std::string folder = variable("XDG_STATE_HOME");
  if (!folder.starts_with('/')) {
    const passwd* user = ::getpwuid(os::own_user());
    const std::string home = variable("HOME").empty() && user != nullptr ? user->pw_dir : variable("HOME");
    if (home.empty()) throw Error{TUOWEI2_INVALID, "this user has no home folder: set persist-dir"};
    folder = home + "/.local/state";
  }
  folder += "/tuowei2/";
  for (std::size_t end = folder.find('/', 1); end != std::string::npos; end = folder.find('/', end + 1)) {
    if (::mkdir(folder.substr(0, end).c_str(), 0700) != 0 && errno != EEXIST) {
      os::throw_errno(fmt::format("make the default persist-dir {}", printable(folder)));
    }
  }
  folder.pop_back();
  return folder;
}

struct flock byte_lock(short type, ChannelId channel) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(channel), .l_len = 1};
}

}  // namespace

std::string prepare_persist_dir(const std::string& configured) {
  std::string folder = configured.empty() ? default_persist_dir() : configured;
  const auto refuse = [&](const std::string& fault) {
    return Error{TUOWEI2_INVALID,
                 fmt::format("persist-dir {} {}, or set another persist-dir", printable(folder), fault)};
  };
  struct stat found{};
  const bool exists = ::stat(folder.c_str(), &found) == 0;
  if (!exists && errno == ENOENT) throw refuse("does not exist: create it");
  if (exists && !S_ISDIR(found.st_mode)) throw refuse("is not a folder: make it one");
  if (::faccessat(AT_FDCWD, folder.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
    const std::string cure = errno == EROFS ? "mount it read-write" : "change its owner";
    throw refuse(fmt::format("is not writable by user {}: {}", os::describe_user(os::own_user()), cure));
  }
  return folder;
}

RollCall::RollCall(const std::string& persist_dir)
    : path_{persist_dir + "/clients"},
      file_{os::Descriptor::checked(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                                    "open " + printable(path_))} {}

os::Descriptor RollCall::lock_for(ChannelId channel) const {
  // Its own open file description, to which the lock belongs.
  os::Descriptor lock =
      os::Descriptor::checked(::open(path_.c_str(), O_RDONLY | O_CLOEXEC), "open " + printable(path_));
  const struct flock range = byte_lock(F_RDLCK, channel);
  if (::fcntl(lock.get(), F_OFD_SETLK, &range) != 0) os::throw_errno("lock " + printable(path_));
  return lock;
}

bool RollCall::is_alive(ChannelId channel) const {
  struct flock range = byte_lock(F_WRLCK, channel);
  return ::fcntl(file_.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

}  // namespace tuowei2::supervisor
