#include "os/process.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>

#include "model/names.hpp"

namespace tuowei2::os {
namespace {

std::optional<id_t> as_numeric_id(const std::string& text) {
  id_t id = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{id} : std::nullopt;
}

/// Calls getpwnam_r or one of its kin, and copies one field out of the entry that it finds.
template <class Value, class Entry, class Field>
std::optional<Value> look_up_account(auto function, auto key, Field Entry::* field) {
  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> buffer(1024);
  while (function(key, &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(2 * buffer.size());
  }
  return found != nullptr ? std::optional<Value>{entry.*field} : std::nullopt;
}

}  // namespace

uid_t own_user() { return ::geteuid(); }

Descriptor open_own_pidfd() {
  return Descriptor::checked(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)),
                             "open a pidfd, which needs Linux 5.3");
}

std::optional<uid_t> find_user(const std::string& name) {
  if (const auto id = as_numeric_id(name)) return id;
  return look_up_account<uid_t>(::getpwnam_r, name.c_str(), &passwd::pw_uid);
}

std::optional<gid_t> find_group(const std::string& name) {
  if (const auto id = as_numeric_id(name)) return id;
  return look_up_account<gid_t>(::getgrnam_r, name.c_str(), &group::gr_gid);
}

std::string describe_user(uid_t user) {
  const auto name = look_up_account<std::string>(::getpwuid_r, user, &passwd::pw_name);
  return name ? fmt::format("{} (uid {})", printable(*name), user) : fmt::format("uid {}", user);
}

}  // namespace tuowei2::os
