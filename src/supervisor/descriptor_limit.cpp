#include "supervisor/descriptor_limit.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void check_may_keep(int descriptor, DescriptorUse use) {
  constexpr rlim_t kReserve = 256;  // One for each read that the journal has under way, and HTTP's.
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t reserve = std::min(kReserve, limit.rlim_cur / 2);
  const rlim_t for_operators = use == DescriptorUse::kAttachment ? reserve / 8 : 0;
  if (std::cmp_less(descriptor, limit.rlim_cur - reserve - for_operators)) return;
  throw Error{TUOWEI2_LIMIT,
              fmt::format("the supervisor is near its limit of {} open files: close a client, or raise its "
                          "ulimit -n (LimitNOFILE under systemd)",
                          limit.rlim_cur)};
}

}  // namespace tuowei2::supervisor
