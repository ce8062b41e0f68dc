#include "core/dedup_window.hpp"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "core/hashing.hpp"
#include "model/dedup_position.hpp"

namespace tuowei2::core {
namespace {

change::DedupEntry dedup_entry_of(MessageView message) {
  const std::string_view dedup_id = message.dedup_id();
  const XXH128_hash_t hash =
      XXH3_128bits_withSeed(dedup_id.data(), dedup_id.size(), hash_text(message.event(), 0));
  return {hash.low64, hash.high64, message.id(), {}};
}

}  // namespace

/// Holds only entry numbers, and looks through them at the entries: a million ids cost 10 MB here, not 35.
struct DedupWindow::Index {
  struct ByHash {
    using is_transparent = void;
    using is_avalanching = void;
    const DedupWindow* window;

    const change::DedupEntry& entry(std::uint32_t number) const {
      return window->entries_[number - window->first_number_];
    }
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): used only within the caller's expression.
    static const change::DedupEntry& entry(const change::DedupEntry& itself) { return itself; }

    std::size_t operator()(const auto& one) const { return entry(one).hash_low; }
    bool operator()(const auto& one, const auto& other) const {
      return entry(one).hash_low == entry(other).hash_low && entry(one).hash_high == entry(other).hash_high;
    }
  };

  explicit Index(const DedupWindow* window) : numbers{0, ByHash{window}, ByHash{window}} {}

  boost::unordered_flat_set<std::uint32_t, ByHash, ByHash> numbers;
};

DedupWindow::DedupWindow(Duration length) : length_{length}, index_{std::make_unique<Index>(this)} {}
DedupWindow::~DedupWindow() = default;

MessageId DedupWindow::find(MessageView message, Instant now) const {
  if (const auto position = as_position(message.dedup_id())) {
    const auto found = sources_.find(position->source);
    if (found == sources_.end()) return 0;
    const change::SourceReached& reached = found->second;
    return position->number <= reached.number && position->time <= reached.latest_time ? reached.id : 0;
  }
  const auto number = index_->numbers.find(dedup_entry_of(message));
  if (number == index_->numbers.end()) return 0;
  const change::DedupEntry& entry = entries_[*number - first_number_];
  return now.time_since_epoch() - entry.time < length_ ? entry.id : 0;
}

void DedupWindow::remember(MessageView message, Now now) {
  const auto position = as_position(message.dedup_id());
  if (!position) return add(dedup_entry_of(message), message.timestamp(), now);
  change::SourceReached& reached = reached_by(position->source);
  reached.number = position->number;
  reached.latest_time = std::max(reached.latest_time, position->time);
  reached.id = message.id();
}

change::SourceReached& DedupWindow::reached_by(std::string_view source) {
  constexpr std::size_t kMostSources = 4096;
  if (const auto found = sources_.find(source); found != sources_.end()) return found->second;
  if (sources_.size() == kMostSources) {
    sources_.erase(std::ranges::min_element(sources_, {}, [](const auto& one) { return one.second.id; }));
  }
  return sources_.emplace(source, change::SourceReached{std::string{source}}).first->second;
}

void DedupWindow::restore(const change::SourceReached& saved) { reached_by(saved.source) = saved; }

void DedupWindow::restore(const change::DedupRemembered& saved, Now now) {
  for (const change::DedupEntry& entry : saved.entries) add(entry, saved.origin + entry.time, now);
}

void DedupWindow::add(change::DedupEntry entry, WallTime seen, Now now) {
  const Duration age = std::max(now.wall - seen, Duration::zero());
  if (age >= length_) return;
  entry.time = now.steady.time_since_epoch() - age;
  entries_.push_back(entry);
  const auto number = static_cast<std::uint32_t>(first_number_ + entries_.size() - 1);
  if (const auto [expired, added] = index_->numbers.insert(number); !added) {
    index_->numbers.erase(expired);
    index_->numbers.insert(number);
  }
}

void DedupWindow::save(Now now, const std::function<void(Change)>& emit) const {
  constexpr std::ptrdiff_t kEntriesPerRecord = 8192;
  for (const auto& [source, reached] : sources_) emit(reached);
  for (auto first = entries_.begin(); first != entries_.end();) {
    const auto last = first + std::min(kEntriesPerRecord, entries_.end() - first);
    emit(change::DedupRemembered{now.wall - now.steady.time_since_epoch(), {first, last}});
    first = last;
  }
}

void DedupWindow::expire(Instant now) {
  constexpr int kMostAtOnce = 4096;
  for (int count = 0; count < kMostAtOnce && !entries_.empty(); ++count) {
    if (now.time_since_epoch() - entries_.front().time < length_) return;
    const auto number = index_->numbers.find(first_number_);
    if (number != index_->numbers.end() && *number == first_number_) index_->numbers.erase(number);
    entries_.pop_front();
    ++first_number_;
    if (entries_.empty()) index_ = std::make_unique<Index>(this);
  }
}

Instant DedupWindow::next_expiry() const {
  constexpr std::chrono::milliseconds kGrain{50};  // So that a stream of ids does not wake us for each.
  return entries_.empty() ? kNever : Instant{entries_.front().time + length_ + kGrain};
}

}  // namespace tuowei2::core
