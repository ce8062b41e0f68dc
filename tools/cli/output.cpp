#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "config/values.hpp"
#include "model/names.hpp"
#include "os/input.hpp"
#include "os/wait.hpp"

namespace tuowei2::cli {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{200};

}  // namespace

std::string joined(std::span<const std::string> items) { return fmt::format("{}", fmt::join(items, ", ")); }

Progress::Progress()
    : next_update_{isatty(STDERR_FILENO) == 1 ? os::steady_now() + kProgressInterval : kNever} {}

bool Progress::is_due() {
  if (next_update_ == kNever || os::steady_now() < next_update_) return false;
  next_update_ = os::steady_now() + kProgressInterval;
  return true;
}

void Progress::show(const std::string& text) {
  std::fprintf(stderr, "\r%s\x1b[K", printable(text).c_str());
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
}

void confirm(std::string_view danger) {
  if (isatty(STDIN_FILENO) != 1) {
    throw Error{TUOWEI2_NEEDS_FORCE,
                fmt::format("{}. Nothing was changed: pass --force to go ahead", danger)};
  }
  std::fprintf(stderr, "%s.\nGo ahead? [y/N] ", printable(danger).c_str());
  os::Input terminal{"-", 4096};
  const std::string_view answer = config::trimmed(terminal.read_line().value_or(""));
  if (!config::is_word(answer, "y") && !config::is_word(answer, "yes")) {
    throw Error{TUOWEI2_NEEDS_FORCE, "nothing was changed"};
  }
}

}  // namespace tuowei2::cli
