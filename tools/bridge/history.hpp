#pragma once

#include <set>

#include "bridge/link.hpp"
#include "tuowei2/delivery.hpp"

namespace tuowei2::bridge {

/// Stands in for JetStream's duplicate window where an outage has outlasted that, by reading the stream.
class History {
 public:
  explicit History(Link& link) : link_{link} {}

  /// For a message that may have been published on an earlier link. False if publishing it is safe.
  bool has(const ReceivedMessage& message);

 private:
  void read_from(WallTime time);

  Link& link_;
  WallTime covered_from_ = WallTime::max();
  std::set<std::string, std::less<>> ids_;
};

}  // namespace tuowei2::bridge
