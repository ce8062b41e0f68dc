// A program's commands and options, as data. Only command.cpp sees the parser library.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>

#include "config/config.hpp"
#include "config/values.hpp"

namespace tuowei2::tools {

/// A mistake on the command line itself: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

enum class Times : std::uint8_t { kAtMostOnce, kOnce, kAny, kAtLeastOnce };

struct Option {
  std::string name;   // `--event`, or `GROUP` for a positional argument.
  std::string value;  // What the help calls its value. Empty for a switch or a positional argument.
  std::string help;
  Times times = Times::kAtMostOnce;
};

/// Runs `action`, and treats an Error from it as a mistake in the option `name`.
template <class Action>
auto blaming(std::string_view name, const Action& action) {
  try {
    return config::naming(name, action);
  } catch (const Error& error) {
    throw UsageError{error.what()};
  }
}

/// What the user gave, by option name.
class Arguments {
 public:
  void add(const std::string& name, std::string value) { values_[name].push_back(std::move(value)); }

  bool has(std::string_view name) const { return values_.contains(name); }
  std::vector<std::string> list(std::string_view name) const;
  /// Empty if it was not given.
  std::string text(std::string_view name) const { return has(name) ? list(name).back() : ""; }

  /// `parse(text, bounds...)`, if it was given.
  template <class Parse, class... Bounds>
  auto parsed(std::string_view name, const Parse& parse, Bounds... bounds) const {
    const auto action = [&] { return parse(text(name), bounds...); };
    return has(name) ? std::optional{blaming(name, action)} : std::nullopt;
  }

  /// Throws UsageError if `name` was given with one of `others`.
  void exclude(std::string_view name, std::initializer_list<std::string_view> others) const;

  /// `--config`, each `--set`, and the options that are named after a configuration key.
  config::Sources config_sources() const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;  // Its subcommands take them too.
  /// Fails by throwing. A command with subcommands has none.
  std::function<void(const Arguments&)> run;
  std::vector<Command> subcommands;
};

/// `--config` and `--registry-address`.
std::vector<Option> config_options();

/// Splits `NAME=VALUE`, as given to `option`.
std::pair<std::string, std::string> split_pair(std::string_view option, std::string_view text);

/// A whole main(): runs the chosen command and reports its failure. Returns 0, 1 for a failure, or 2 for
/// wrong usage.
int run_program(const std::function<Command()>& describe, int argc, const char* const* argv) noexcept;

}  // namespace tuowei2::tools
