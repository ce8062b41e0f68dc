#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "config/values.hpp"
#include "model/names.hpp"
#include "os/input.hpp"
#include "os/wait.hpp"

namespace tuowei2::cli {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{200};

}  // namespace

/// fmt knows which characters take two columns, but tells only by how much it pads.
std::size_t columns_of(std::string_view text) {
  return 2 * text.size() - fmt::formatted_size("{:<{}}", text, text.size());
}

void print_line(std::string_view line) {
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() || std::fputc('\n', stdout) == EOF) {
    os::throw_errno("write the output");
  }
}

void note(std::string_view line) { std::fprintf(stderr, "%s\n", printable(line).c_str()); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string joined(std::span<const std::string> items) { return fmt::format("{}", fmt::join(items, ", ")); }

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = cell.empty() ? "-" : printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columns_of(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i + 1 < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    print_line(line + row.back());
  }
}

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
