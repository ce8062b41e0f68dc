// Decides which old segments go, and rewrites those that a few live messages pin.
#pragma once

#include "journal/catalog.hpp"
#include "journal/options.hpp"
#include "model/id_set.hpp"

namespace tuowei2::journal {

struct Retention {
  IdSet live;
  std::uint64_t live_bytes = 0;  // An upper bound.
  std::uint32_t keep_segments = 1;
  bool reserve_is_gone = false;  // Then one settled segment goes even if it is among the newest.
};

struct Plan {
  std::vector<FileId> drop;  // They hold nothing live.
  std::vector<FileId> pack;  // Neighbours, oldest first, to be rewritten as one.
};

/// Packs only while the old segments exceed twice their live bytes by more than a segment, which a backlog
/// that is being drained in order never does.
Plan plan_retention(const Catalog& catalog, const Retention& retention, const Sizes& sizes);

/// Copies the live messages of `files` to the packed segment `to`, blocking.
Catalog pack(Folder& folder, std::uint64_t identity, const Catalog& catalog, std::span<const FileId> files,
             const IdSet& live, FileId to, const Sizes& sizes);

}  // namespace tuowei2::journal
