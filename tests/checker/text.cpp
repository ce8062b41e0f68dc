#include <fmt/core.h>

#include <array>
#include <boost/pfr/core.hpp>

#include "checker/checker.hpp"

namespace tuowei2::checker {

std::string to_text(const History& history) {
  constexpr std::array kKinds{"SendBegun",        "Accepted", "Refused",    "Confirmed", "Flushed",
                              "Started",          "Ended",    "Superseded", "Closed",    "DeadLetter",
                              "Redriven",         "Purged",   "Killed",     "Stopped",   "Continued",
                              "SupervisorKilled", "PowerCut", "Limit"};
  static_assert(kKinds.size() == std::variant_size_v<Happening>);
  std::string text;
  const auto add_field = [&]<class Field>(Field field) {
    if constexpr (std::is_enum_v<Field>) {
      text += fmt::format(" {}", static_cast<int>(field));
    } else {
      text += fmt::format(" {}", field);
    }
  };
  for (const Event& event : history) {
    const std::chrono::duration<double> time = event.time - history.front().time;
    text += fmt::format("{} {:.6f} {}", &event - history.data(), time.count(), kKinds.at(event.what.index()));
    std::visit([&](const auto& what) { boost::pfr::for_each_field(what, add_field); }, event.what);
    text += '\n';
  }
  return text;
}

}  // namespace tuowei2::checker
