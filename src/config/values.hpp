// Values as people write them, in a file, a variable or a flag. Each parser ignores letter case, and throws
// an Error that quotes the text and shows a right one. The caller adds where it was written: see naming().
#pragma once

#include <initializer_list>
#include <string>

#include "model/settings.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::config {

/// `500ms`, `1.5s`, `1h30m` or `0`; at most kMaxDuration.
Duration parse_duration(std::string_view text, Duration least = Duration::zero());
/// `4096`, `64MB` or `1.5GiB`, in powers of 1024.
std::uint64_t parse_size(std::string_view text, std::uint64_t least_bytes, std::uint64_t most_bytes);
/// Decimal digits.
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
/// A count, or kUnlimited for `unlimited`.
std::uint32_t parse_count_or_unlimited(std::string_view text, std::uint32_t least);
/// A number above 0, or kNoRateLimit for `unlimited`.
double parse_rate(std::string_view text);
/// `true`, `on` or `yes`, or their opposites.
bool parse_switch(std::string_view text);
/// Which of `words` it is.
std::size_t parse_word(std::string_view text, std::initializer_list<std::string_view> words);

bool is_word(std::string_view text, std::string_view word);
std::string_view trimmed(std::string_view text);

// Exact: the parsers read these back.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);
std::string format_count_or_unlimited(std::uint32_t count);
std::string format_rate(double rate);

// Rounded, for people: `1.5GB`, `2m5s`.
std::string rough_duration(Duration duration);
std::string rough_size(std::uint64_t bytes);

/// Runs `action`, and puts `where` before the message of any Error from it.
template <class Action>
auto naming(std::string_view where, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error{error.code(), std::string{where} + ": " + error.what()};
  }
}

}  // namespace tuowei2::config
