#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "model/changes.hpp"
#include "model/message_view.hpp"

namespace tuowei2::core {

/// The dedup ids seen lately, as 128-bit hashes of the event and the dedup id; and how far each source of
/// dedup positions has come.
class DedupWindow {
 public:
  explicit DedupWindow(Duration length);
  ~DedupWindow();

  /// The id of the earlier message that this one repeats, or 0.
  MessageId find(MessageView message, Instant now) const;
  void remember(MessageView message, Now now);
  void restore(const change::DedupRemembered& saved, Now now);
  void restore(const change::SourceReached& saved);
  void save(Now now, const std::function<void(Change)>& emit) const;
  void expire(Instant now);

  std::size_t size() const { return entries_.size(); }
  /// When expire() is next worth calling.
  Instant next_expiry() const;

 private:
  struct Index;

  change::SourceReached& reached_by(std::string_view source);
  void add(change::DedupEntry entry, WallTime seen, Now now);

  Duration length_;
  std::deque<change::DedupEntry> entries_;  // Oldest first. `time` is on the steady clock.
  std::uint32_t first_number_ = 0;          // Entries are numbered as they come; the index holds the numbers.
  std::unique_ptr<Index> index_;
  std::map<std::string, change::SourceReached, std::less<>> sources_;
};

}  // namespace tuowei2::core
