// What `top` shows, worked out from one snapshot after another.
#pragma once

#include <deque>
#include <map>

#include "control/json_writer.hpp"
#include "model/snapshot.hpp"

namespace tuowei2::cli {

enum class Tone : std::uint8_t { kPlain, kHeading, kWarning, kTrouble };

struct ScreenLine {
  std::string text;  // Safe on a terminal.
  Tone tone = Tone::kPlain;
};

class TopView {
 public:
  enum class Order : std::uint8_t { kName, kBacklog, kRate };

  void update(Snapshot snapshot);
  /// False until it has seen one supervisor twice.
  bool has_rates() const { return seconds_ > 0; }

  std::vector<ScreenLine> summary(std::string_view address) const;
  /// A heading, then the groups. The trend is left out where `columns` leave it no room.
  std::vector<ScreenLine> groups(Order order, std::size_t columns) const;
  void write(control::JsonWriter& json) const;

 private:
  /// Per second.
  struct Rates {
    double sent = 0;
    double acked = 0;
    double retried = 0;
    double gated = 0;          // So this is a share of the time.
    std::deque<double> trend;  // Of `acked`, oldest first.
  };

  Snapshot now_;
  double seconds_ = 0;
  double received_rate_ = 0;
  std::map<std::string, Rates> rates_;
};

}  // namespace tuowei2::cli
