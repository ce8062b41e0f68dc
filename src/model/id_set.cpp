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

void IdSet::note_emptied_word() {
  if (++emptied_words_ > 16 + words_.size() / 2) drop_empty_words();
}

void IdSet::drop_empty_words() {
  std::erase_if(words_, [](const Word& word) { return word.bits == 0; });
  if (words_.capacity() > 4096 + 4 * words_.size()) words_.shrink_to_fit();
  emptied_words_ = 0;
}

std::size_t IdSet::list(MessageId first, MessageId last, std::span<MessageId> out) const {
  std::size_t count = 0;
  while (count < out.size() && (first = next(first)) != 0) {
    const Word word = words_[next_hint_];
    for (std::uint64_t bits = word.bits & ~(bit(first) - 1); bits != 0 && count < out.size();
         bits &= bits - 1) {
      const MessageId id = word.index * 64 + std::countr_zero(bits);
      if (id > last) return count;
      out[count++] = id;
    }
    first = (word.index + 1) * 64;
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
