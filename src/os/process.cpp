#include "os/process.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>

#include "model/names.hpp"

namespace tuowei2::os {
namespace {

std::optional<id_t> as_numeric_id(const std::string& text) {
  id_t id = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{id} : std::nullopt;
}

/// Calls getpwnam_r or getgrnam_r, and copies the id out of the entry that it finds.
template <class Entry>
std::optional<id_t> look_up_account(auto function, const std::string& name, id_t Entry::* id) {
  if (const auto number = as_numeric_id(name)) return number;
  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> buffer(1024);
  while (function(name.c_str(), &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(2 * buffer.size());
  }
  return found != nullptr ? std::optional{entry.*id} : std::nullopt;
}

}  // namespace

uid_t own_user() { return ::geteuid(); }

Descriptor open_own_pidfd() {
  return Descriptor::checked(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)),
                             "open a pidfd, which needs Linux 5.3");
}

std::optional<uid_t> find_user(const std::string& name) {
  return look_up_account(::getpwnam_r, name, &passwd::pw_uid);
}

std::optional<gid_t> find_group(const std::string& name) {
  return look_up_account(::getgrnam_r, name, &group::gr_gid);
}

std::string describe_user(uid_t user) {
  // Not getpwuid, which may wait for a directory server: the supervisor's loop calls this.
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> accounts{std::fopen("/etc/passwd", "re")};
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  while (accounts && ::fgetpwent_r(accounts.get(), &entry, buffer.data(), buffer.size(), &found) == 0) {
    if (entry.pw_uid == user) return fmt::format("{} (uid {})", printable(entry.pw_name), user);
  }
  return fmt::format("uid {}", user);
}

}  // namespace tuowei2::os
