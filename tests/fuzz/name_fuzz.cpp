// Arbitrary events, patterns, names and values.
#include <algorithm>
#include <array>

#include "config/values.hpp"
#include "core/router.hpp"
#include "fuzz/input.hpp"
#include "model/check.hpp"
#include "model/names.hpp"

namespace tuowei2::fuzz {
namespace {

/// Mostly from the few characters that mean something.
std::string draw_text(Input& input, std::initializer_list<std::string_view> pieces) {
  std::string text;
  for (std::size_t left = input.below(7); left > 0; --left) {
    const std::size_t choice = input.below(pieces.size() + 1);
    text += choice < pieces.size() ? pieces.begin()[choice] : input.take(input.below(5));
  }
  return text;
}

/// By characters, where the product goes by parts.
bool should_match(std::string_view pattern, std::string_view event) {
  if (pattern.empty() || event.empty()) return pattern == event;
  if (pattern[0] == '>') return true;
  if (pattern[0] == '*')
    return should_match(pattern.substr(1), event.substr(std::min(event.find('.'), event.size())));
  return pattern[0] == event[0] && should_match(pattern.substr(1), event.substr(1));
}

void fuzz_routing(Input& input) {
  core::Router router;
  std::vector<std::string> patterns;
  std::array<std::max_align_t, 8> stand_ins{};  // The router never looks inside a group.
  const auto group_at = [&](std::size_t place) { return reinterpret_cast<core::Group*>(&stand_ins[place]); };
  for (std::size_t round = 0; round < stand_ins.size(); ++round) {
    const std::string pattern = draw_text(input, {"a.", "b.", "*.", "a", "*", ">"});
    if (accepts([&] { check_pattern(pattern); })) {
      router.add(group_at(patterns.size()), {&pattern, 1});
      patterns.push_back(pattern);
    }
    const std::string event = draw_text(input, {"a.", "b.", "a", "b"});
    core::Router::Route route;
    const bool is_routed = accepts([&] { route = router.route(event); });
    invariant(is_routed == accepts([&] { check_event(event); }), "just the valid events are routed");
    for (std::uint32_t place = 0; is_routed && place < patterns.size(); ++place) {
      const bool expected = should_match(patterns[place], event);
      invariant(matches(patterns[place], event) == expected, "a pattern matches as it is defined");
      invariant(std::ranges::count(route, group_at(place)) == (expected ? 1 : 0),
                "the router agrees with the patterns");
    }
  }
}

void fuzz_name(std::string_view name) {
  for (const std::string& shown : {printable(name), in_quotes(name)}) {
    invariant(is_utf8(shown) && std::ranges::none_of(shown, [](unsigned char byte) { return byte < 0x20; }),
              "what is shown is one line of UTF-8");
  }
  invariant(name.starts_with(group_of_instance(name)), "a group's name starts its instance's");
  invariant(!accepts([&] { check_name("name", name); }) || is_utf8(name), "a name is UTF-8");
}

void fuzz_value(std::string_view text) {
  using namespace config;
  accepts([&] { invariant(parse_duration(text) >= Duration::zero(), "no duration is negative"); });
  accepts([&] { invariant(parse_size(text, 1, 1U << 30) - 1 < 1U << 30, "a size keeps its bounds"); });
  accepts([&] { invariant(parse_count(text, 1, 100) - 1 < 100, "a count keeps its bounds"); });
  accepts([&] { invariant(parse_rate(text) > 0, "a rate is above zero"); });
}

}  // namespace
}  // namespace tuowei2::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tuowei2::fuzz;
  Input input{data, size};
  fuzz_name(input.text());
  fuzz_value(draw_text(input, {"1", "0", "99999999999", ".", "-", "e", "ms", "s", "h", "MB", " "}));
  fuzz_routing(input);
  return 0;
}
