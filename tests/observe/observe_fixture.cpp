#include "observe_fixture.hpp"

#include <grp.h>
#include <sys/prctl.h>

#include <csignal>

namespace tuowei2::observe_tests {

void become_nobody() {
  constexpr uid_t kNobody = 65534;
  if (::setgroups(0, nullptr) != 0 || ::setgid(kNobody) != 0 || ::setuid(kNobody) != 0) ::_exit(126);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Changing the user has cleared it.
}

}  // namespace tuowei2::observe_tests
