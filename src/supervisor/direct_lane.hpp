#pragma once

#include <map>
#include <set>

#include "core/core.hpp"
#include "supervisor/direct_member.hpp"

namespace tuowei2::supervisor {

/// Introduces direct publishers and subscribers to each other. It keeps no record of pairs, which look after
/// themselves, and so has nothing to recover after a restart.
class DirectLane {
 public:
  DirectLane(const core::Core& managed, core::Observer& log) : managed_{managed}, log_{log} {}

  /// Throws Error to refuse. Otherwise `member` must last until leave().
  void join(DirectMember& member);
  void leave(const DirectMember& member);
  /// Its socket may have room again.
  void flush(DirectMember& member);

  /// About once a second while the lane is in use, warns of patterns that are on the wrong lane.
  void review(Instant now);
  Instant next_review() const { return next_review_; }

  void complete(Snapshot& snapshot) const;
  /// By id.
  const std::map<std::uint64_t, DirectMember*>& members() const { return members_; }

 private:
  const core::Core& managed_;
  core::Observer& log_;
  std::map<std::uint64_t, DirectMember*> members_;
  std::set<std::string> warnings_;
  Instant next_review_ = kNever;
};

}  // namespace tuowei2::supervisor
