#pragma once

#include <map>

#include "control/json_writer.hpp"
#include "journal/inspect.hpp"
#include "model/changes.hpp"

namespace tuowei2::cli {

/// Prints journal records as lines of JSON. It learns the groups' names from the records that define them.
class RecordPrinter {
 public:
  void print(const journal::FoundRecord& record);

 private:
  void write_change(control::JsonWriter& json, const Change& change);
  void write_group(control::JsonWriter& json, GroupId group) const;

  std::map<GroupId, std::string> group_names_;
};

}  // namespace tuowei2::cli
