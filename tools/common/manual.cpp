#include "common/manual.hpp"

#include <fmt/core.h>

namespace tuowei2::tools {
namespace {

std::string roff(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool starts_line = escaped.empty() || escaped.back() == '\n';
    if (letter == '.' && starts_line) escaped += "\\&";
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string roff_options(const Command& command) {
  std::string text;
  for (const Option& option : command.options) {
    const bool repeats = option.times == Times::kAny || option.times == Times::kAtLeastOnce;
    const bool required = option.times == Times::kOnce || option.times == Times::kAtLeastOnce;
    text += fmt::format(".TP\n\\fB{}\\fR{}{}{}\n{}\n", roff(option.name),
                        option.value.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(option.value)),
                        repeats ? "..." : "", required ? " (required)" : "", roff(option.help));
  }
  return text;
}

std::string roff_example(const Command& command) {
  return fmt::format(".PP\n.EX\n{}\n.EE\n", roff(command.example));
}

std::string roff_subcommands(const Command& parent, const std::string& words) {
  std::string text;
  for (const Command& command : parent.subcommands) {
    const std::string name = words + " " + command.name;
    text += fmt::format(".SS {}\n{}\n{}{}{}", roff(name), roff(command.summary), roff_options(command),
                        roff_example(command), roff_subcommands(command, name));
  }
  return text;
}

/// One arm of a `case` for this command, and one for each beneath it.
std::string bash_arms(const Command& command, const std::string& words, std::string switches,
                      std::string valued) {
  for (const Option& option : command.options) {
    if (option.name.starts_with('-')) (option.value.empty() ? switches : valued) += " " + option.name;
  }
  std::string names;
  std::string beneath;
  for (const Command& subcommand : command.subcommands) {
    names += " " + subcommand.name;
    beneath += bash_arms(subcommand, words + " " + subcommand.name, switches, valued);
  }
  return fmt::format("      '{}') commands='{}' switches='{}' valued='{}' ;;\n{}", words, names, switches,
                     valued, beneath);
}

}  // namespace

std::string man_page(const Command& program) {
  const bool has_commands = !program.subcommands.empty();
  return fmt::format(R"(.TH {0} 1 "" "tuowei2 {1}"
.SH NAME
{0} \- {2}
.SH SYNOPSIS
\fB{0}\fR {3}[\fIOPTION\fR]...
.SH OPTIONS
{4}.SH EXAMPLE
{5}{6}.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for wrong usage.
)",
                     roff(program.name), TUOWEI2_VERSION, roff(program.summary),
                     has_commands ? "\\fICOMMAND\\fR " : "", roff_options(program), roff_example(program),
                     has_commands ? ".SH COMMANDS\n" + roff_subcommands(program, program.name) : "");
}

std::string bash_completion(const Command& program) {
  return fmt::format(R"(_{0}() {{
  local named={0} commands switches valued word at
  for ((at = 1; ; ++at)); do
    case $named in
{1}    esac
    ((at < COMP_CWORD)) || break
    word=${{COMP_WORDS[at]}}
    if [[ "$valued " == *" $word "* ]]; then
      ((++at < COMP_CWORD)) || return 0 # An option's value: bash offers files.
    elif [[ "$commands " == *" $word "* ]]; then
      named+=" $word"
    fi
  done
  word=${{COMP_WORDS[COMP_CWORD]}}
  [[ $word != -* && -n $commands ]] || commands="$switches $valued"
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
}}
complete -o default -F _{0} {0}
)",
                     program.name, bash_arms(program, program.name, " --help", ""));
}

}  // namespace tuowei2::tools
