#pragma once

#include <span>

#include "cli/top_view.hpp"

struct screen;

namespace tuowei2::cli {

/// The whole terminal, for as long as this lives.
class TopScreen {
 public:
  enum class Key : std::uint8_t { kNone, kQuit, kSort, kOther };

  /// Throws Error if the terminal's type is unknown.
  TopScreen();
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen();

  static std::size_t columns();
  /// All that follows the heading scrolls.
  void draw(std::span<const ScreenLine> lines, const std::string& footer);
  /// Handles the keys that scroll. kNone at the deadline, or on a signal.
  Key wait_for_key(Instant deadline);

 private:
  screen* terminal_;
  int scrolled_ = 0;
};

}  // namespace tuowei2::cli
