#include "supervisor/access.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/names.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {
namespace {

bool is_operator(const os::Credentials& peer) { return peer.user == 0 || peer.user == os::own_user(); }

template <class Id>
std::vector<Id> resolve_all(std::string_view key, const std::vector<std::string>& names,
                            std::optional<Id> (*find)(const std::string&)) {
  std::vector<Id> ids;
  for (const std::string& name : names) {
    const std::optional<Id> id = find(name);
    if (!id) {
      throw Error{TUOWEI2_INVALID, fmt::format("{} names {}, which this host does not know: use a number",
                                               key, in_quotes(name))};
    }
    ids.push_back(*id);
  }
  return ids;
}

}  // namespace

Access::Access(const config::Settings& settings)
    : users_{resolve_all("allow-users", settings.allow_users, os::find_user)},
      groups_{resolve_all("allow-groups", settings.allow_groups, os::find_group)} {}

void Access::check_may_connect(const os::Credentials& peer) const {
  const auto is_allowed = [&](gid_t group) { return std::ranges::count(groups_, group) > 0; };
  if (is_operator(peer) || std::ranges::count(users_, peer.user) > 0 || is_allowed(peer.group) ||
      std::ranges::any_of(peer.other_groups, is_allowed)) {
    return;
  }
  throw Error{TUOWEI2_DENIED,
              fmt::format("user {} may not connect to this supervisor: add it to allow-users, or "
                          "one of its groups to allow-groups",
                          os::describe_user(peer.user))};
}

void Access::check_may_operate(const os::Credentials& peer) {
  if (is_operator(peer)) return;
  throw Error{TUOWEI2_DENIED,
              fmt::format("user {} may not use this command: only root and the supervisor's user, {}, may",
                          os::describe_user(peer.user), os::describe_user(os::own_user()))};
}

}  // namespace tuowei2::supervisor
