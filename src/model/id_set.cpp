#include "model/id_set.hpp"

#include <algorithm>

namespace tuowei2 {

bool IdSet::search(std::size_t& hint, std::uint64_t index) const {
  if (words_.empty() || words_.back().index < index) return false;
  const bool is_next =
      hint + 1 < words_.size() && words_[hint].index < index && words_[hint + 1].index >= index;
  hint = is_next ? hint + 1 : std::ranges::lower_bound(words_, index, {}, &Word::index) - words_.begin();
  return true;
}

bool IdSet::insert_elsewhere(MessageId id) {
  if (!seek(hint_, id / 64)) return set(words_.emplace_back(Word{id / 64, 0}), id);
  if (words_[hint_].index != id / 64) {
    words_.insert(words_.begin() + static_cast<std::ptrdiff_t>(hint_), Word{id / 64, 0});
  }
  return set(words_[hint_], id);
}

void IdSet::append(MessageId first, std::uint64_t count) {
  while (!words_.empty() && words_.back().index > first / 64) words_.pop_back();  // They are empty.
  for (const MessageId end = first + count; first < end; first = (first / 64 + 1) * 64) {
    if (words_.empty() || words_.back().index != first / 64) words_.push_back({first / 64, 0});
    words_.back().bits |= ~(bit(first) - 1) & (end / 64 == first / 64 ? bit(end) - 1 : ~std::uint64_t{0});
  }
  size_ += count;
}

void IdSet::erase(std::span<const MessageId> ids) {
  for (auto id = ids.begin(); id != ids.end();) {
    Word gone{*id / 64, 0};
    for (; id != ids.end() && *id / 64 == gone.index; ++id) gone.bits |= bit(*id);
    if (!seek(hint_, gone.index) || words_[hint_].index != gone.index) continue;
    gone.bits &= words_[hint_].bits;
    size_ -= std::popcount(gone.bits);
    words_[hint_].bits &= ~gone.bits;
    if (gone.bits != 0 && words_[hint_].bits == 0) note_emptied_word();
  }
}

void IdSet::note_emptied_word() {
  if (++emptied_words_ > 16 + words_.size() / 2) drop_empty_words();
}

void IdSet::drop_empty_words() {
  std::erase_if(words_, [](const Word& word) { return word.bits == 0; });
  if (words_.capacity() > 4096 + 4 * words_.size()) words_.shrink_to_fit();
  emptied_words_ = 0;
}

std::size_t IdSet::list(MessageId first, MessageId last, std::span<MessageId> out) const {
  if (out.empty() || !seek(next_hint_, first / 64)) return 0;
  std::size_t count = 0;
  for (std::size_t place = next_hint_; place < words_.size(); next_hint_ = place++) {
    const Word word = words_[place];
    std::uint64_t bits = word.index == first / 64 ? word.bits & ~(bit(first) - 1) : word.bits;
    for (; bits != 0; bits &= bits - 1) {
      const MessageId id = word.index * 64 + std::countr_zero(bits);
      if (id > last) return count;
      out[count] = id;
      if (++count == out.size()) return count;
    }
  }
  return count;
}

std::uint64_t IdSet::count(MessageId first, MessageId last) const {
  std::uint64_t total = 0;
  auto word = std::ranges::lower_bound(words_, first / 64, {}, &Word::index);
  for (; word != words_.end() && word->index <= last / 64; ++word) {
    std::uint64_t bits = word->bits;
    if (word->index == first / 64) bits &= ~(bit(first) - 1);
    if (word->index == last / 64) bits &= bit(last) | (bit(last) - 1);
    total += std::popcount(bits);
  }
  return total;
}

void IdSet::merge(std::span<const Word> words) {
  if (words.empty()) return;
  const auto untouched = std::ranges::lower_bound(words_, words.front().index, {}, &Word::index);
  const std::vector<Word> later(untouched, words_.end());
  words_.erase(untouched, words_.end());
  for (const Word& word : later) size_ -= std::popcount(word.bits);

  std::vector<Word> both(later.size() + words.size());
  std::ranges::merge(later, words, both.begin(), {}, &Word::index, &Word::index);
  for (const Word& word : both) {
    if (word.bits == 0) continue;
    if (words_.empty() || words_.back().index < word.index) words_.push_back({word.index, 0});
    size_ += std::popcount(word.bits & ~words_.back().bits);
    words_.back().bits |= word.bits;
  }
}

}  // namespace tuowei2
