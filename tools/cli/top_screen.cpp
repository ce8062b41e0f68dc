#include "cli/top_screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <clocale>

#include "cli/output.hpp"
#include "os/wait.hpp"
#include "tuowei2/error.hpp"

// Otherwise `erase`, `clear` and `move` become macros.
#define NCURSES_NOMACROS
#include <curses.h>

namespace tuowei2::cli {
namespace {

constexpr short kWarningColours = 1;
constexpr short kTroubleColours = 2;

void draw_screen_line(int row, const ScreenLine& line) {
  const std::array<int, 4> styles{A_NORMAL, A_REVERSE, COLOR_PAIR(kWarningColours),
                                  COLOR_PAIR(kTroubleColours)};
  attrset(styles.at(static_cast<std::size_t>(line.tone)));
  // Inserting cuts a long line off, where adding would wrap it.
  mvinsstr(row, 0, (line.text + std::string(COLS, ' ')).c_str());
}

}  // namespace

TopScreen::TopScreen() {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // Like all our output, whatever the locale.
  terminal_ = newterm(nullptr, stdout, stdin);
  if (terminal_ == nullptr) {
    throw Error{TUOWEI2_INVALID, "this terminal's type is unknown: set TERM, or pass --count for plain text"};
  }
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  start_color();
  use_default_colors();
  init_pair(kWarningColours, COLOR_YELLOW, -1);
  init_pair(kTroubleColours, COLOR_RED, -1);
}

TopScreen::~TopScreen() {
  endwin();
  delscreen(terminal_);
}

std::size_t TopScreen::columns() { return COLS; }

void TopScreen::draw(std::span<const ScreenLine> lines, const std::string& footer) {
  const int count = static_cast<int>(lines.size());
  const int rows = LINES - 1;
  const auto heading = std::ranges::find(lines, Tone::kHeading, &ScreenLine::tone) - lines.begin();
  const auto fixed = heading < rows - 1 ? heading + 1 : 0;
  scrolled_ = std::clamp(scrolled_, 0, std::max(0, count - rows));
  erase();
  for (int row = 0; row < std::min(rows, count); ++row) {
    draw_screen_line(row, lines[row < fixed ? row : row + scrolled_]);
  }
  const int below = count - rows - scrolled_;
  draw_screen_line(rows, {below > 0 ? fmt::format("{}   {} below", footer, counted(below, "line")) : footer,
                          Tone::kHeading});
  refresh();
}

TopScreen::Key TopScreen::wait_for_key(Instant deadline) {
  int key = getch();
  if (key == ERR) {
    const Duration left = std::clamp<Duration>(deadline - os::steady_now(), {}, std::chrono::minutes{1});
    pollfd input{STDIN_FILENO, POLLIN};
    ::poll(&input, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
    if ((input.revents & (POLLHUP | POLLERR)) != 0) return Key::kQuit;
    key = getch();
  }
  if (key == KEY_UP || key == KEY_DOWN) scrolled_ += key == KEY_UP ? -1 : 1;
  if (key == KEY_PPAGE || key == KEY_NPAGE) scrolled_ += (key == KEY_PPAGE ? -LINES : LINES) / 2;
  if (key == 'q' || key == 'Q') return Key::kQuit;
  if (key == 's') return Key::kSort;
  return key == ERR ? Key::kNone : Key::kOther;
}

}  // namespace tuowei2::cli
