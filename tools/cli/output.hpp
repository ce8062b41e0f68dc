// Results go to standard output; notes, questions and progress to standard error.
#pragma once

#include <fmt/core.h>

#include "control/json_writer.hpp"

namespace tuowei2::cli {

using control::JsonWriter;

/// Buffered. Throws if the output cannot be written.
void print_line(std::string_view line);

/// One line, with the one value that `write(json)` gives.
void print_json(const auto& write) {
  std::string line;
  JsonWriter json{line};
  write(json);
  print_line(line);
}

/// One line, with the members that `fill(json)` gives.
void print_json_object(const auto& fill) {
  print_json([&](JsonWriter& json) { json.object([&] { fill(json); }); });
}

void note(std::string_view line);

/// `1 message` or `2 messages`.
std::string counted(std::uint64_t count, std::string_view noun);
std::string joined(std::span<const std::string> items);
/// Its width on a terminal.
std::size_t columns_of(std::string_view text);

/// Prints its rows in aligned columns. Cells may hold any text.
class Table {
 public:
  template <class... Cells>
  void add(const Cells&... cells) {
    add_row({fmt::format("{}", cells)...});
  }
  void print() const;

 private:
  void add_row(std::vector<std::string> cells);

  std::vector<std::vector<std::string>> rows_;
};

/// One line that long work keeps rewriting, on a terminal only.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Calls `describe` only when an update is due.
  void update(const auto& describe) {
    if (is_due()) show(describe());
  }
  void clear();

 private:
  bool is_due();
  void show(const std::string& text);

  Instant next_update_;
  bool shown_ = false;
};

/// Asks whether to go on despite `danger`. Throws unless the answer is yes; with no terminal, it says to pass
/// --force.
void confirm(std::string_view danger);

}  // namespace tuowei2::cli
