#include "os/timer.hpp"

#include <sys/timerfd.h>

namespace tuowei2::os {

Timer::Timer() : timer_{Descriptor::checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "make a timer")} {}

void Timer::set(Instant when) {
  const std::int64_t ns = when.time_since_epoch().count();
  const itimerspec once{.it_value = {.tv_sec = ns / 1'000'000'000, .tv_nsec = ns % 1'000'000'000}};
  if (::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &once, nullptr) != 0) throw_errno("set a timer");
}

}  // namespace tuowei2::os
