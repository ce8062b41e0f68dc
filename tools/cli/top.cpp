#include <unistd.h>

#include <thread>

#include "cli/admin.hpp"
#include "cli/top_screen.hpp"
#include "model/names.hpp"
#include "tuowei2/stopping.hpp"

namespace tuowei2::cli {
namespace {

constexpr std::array<const char*, 3> kOrderNames{"name", "backlog", "rate"};

/// Connects anew each time, so that it outlives a restart.
Snapshot look_briefly(const config::Settings& settings) {
  const Instant now = os::steady_now();
  return control::Connection{settings, now}.ask_for<Snapshot>(control::GetSnapshot{},
                                                              now + std::chrono::seconds{2});
}

std::vector<ScreenLine> top_lines(const TopView& view, const config::Settings& settings, TopView::Order order,
                                  std::size_t columns) {
  std::vector<ScreenLine> lines = view.summary(settings.registry_address);
  std::ranges::move(view.groups(order, columns), std::back_inserter(lines));
  return lines;
}

void show_on_screen(TopView& view, const config::Settings& settings, Duration interval) {
  catch_stop_signals();
  TopScreen screen;
  std::size_t order = 0;
  std::string trouble;
  for (Instant due = os::steady_now() + std::min<Duration>(interval, std::chrono::milliseconds{300});
       !stop_requested();) {
    std::vector<ScreenLine> lines =
        top_lines(view, settings, static_cast<TopView::Order>(order), TopScreen::columns());
    if (!trouble.empty()) lines.insert(lines.begin(), {"out of date: " + printable(trouble), Tone::kTrouble});
    screen.draw(lines, fmt::format("q quit   s sort (by {})   arrows scroll", kOrderNames[order]));

    const TopScreen::Key key = screen.wait_for_key(due);
    if (key == TopScreen::Key::kQuit) return;
    if (key == TopScreen::Key::kSort) order = (order + 1) % kOrderNames.size();
    if (os::steady_now() < due) continue;
    try {
      view.update(look_briefly(settings));
      trouble.clear();
    } catch (const Error& error) {
      trouble = error.what();
    }
    due = os::steady_now() + interval;
  }
}

void run_top(const Arguments& given) {
  using namespace std::chrono_literals;
  const Duration interval = given.parsed("--interval", config::parse_duration, 50ms).value_or(1s);
  const auto count = given.parsed("--count", config::parse_count, 1, kUnlimited);
  Admin admin{given};
  TopView view;
  view.update(admin.ask<Snapshot>(control::GetSnapshot{}));
  if (!count && !given.has("--json") && isatty(STDOUT_FILENO) == 1 && isatty(STDIN_FILENO) == 1) {
    return show_on_screen(view, admin.settings(), interval);
  }
  for (std::uint64_t shown = 0; shown < count.value_or(1); ++shown) {
    std::this_thread::sleep_for(interval);
    view.update(admin.ask<Snapshot>(control::GetSnapshot{}));
    if (given.has("--json")) {
      print_json_object([&](JsonWriter& json) { view.write(json); });
    } else {
      if (shown > 0) print_line("");
      for (const ScreenLine& line : top_lines(view, admin.settings(), {}, 120)) print_line(line.text);
    }
    std::fflush(stdout);
  }
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "Watch each group's rates and backlog, and what holds it back",
          .example = "tuowei2-cli top --interval 2s",
          .options = {{"--interval", "DURATION", "Time between updates (default 1s)"},
                      {"--count", "N", "Print N updates as text and exit (default 1 without a terminal)"}},
          .run = run_top};
}

}  // namespace tuowei2::cli
