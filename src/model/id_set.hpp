#pragma once

#include <bit>
#include <deque>

#include "model/id_block.hpp"
#include "shm_layout/frame.hpp"

namespace tuowei2 {

/// A set of message ids, as a sorted list of 64-bit words: a dense run costs two bits an id. Adding at the
/// end, and touching ids near the last one touched, take constant time.
///
/// A word costs as much for one id as for 64. So once there are many, stretches of thin ones are packed into
/// blocks, and a block is unpacked when an id in its range is touched. Reading does that too, so a set is for
/// one thread at a time.
class IdSet {
 public:
  using Word = IdWord;
  /// Up to this many words, none is packed.
  static constexpr std::size_t kMostWordsUnpacked = 4096;

  /// False if it was there already.
  bool insert(MessageId id) {
    if (words_.empty() || words_.back().index != id / 64) {
      if (!may_append_word(id / 64)) [[unlikely]]
        return insert_elsewhere(id);
      words_.push_back({id / 64, 0});
      layout::prefetch_line_ahead<layout::Intent::kWrite, 128>(&words_.back());
    }
    return set(words_.back(), id);
  }

  /// Adds `count` ids from `first` on, which are above all members.
  void append(MessageId first, std::uint64_t count);
  /// Quickest when neighbours follow each other.
  void erase(std::span<const MessageId> ids);

  /// False if it was not there.
  bool erase(MessageId id) {
    if (!contains(id)) return false;
    --size_;
    words_[hint_].bits &= ~bit(id);
    if (words_[hint_].bits == 0) [[unlikely]]
      note_emptied_word();
    return true;
  }

  [[gnu::always_inline]] bool contains(MessageId id) const { return word_of(id).has(id); }
  /// A copy of the word that has `id`, if it is a member.
  [[gnu::always_inline]] Word word_of(MessageId id) const {
    return seek(hint_, id / 64) ? words_[hint_] : Word{};
  }

  /// The lowest member that is at least `id`, or 0.
  MessageId next(MessageId id) const {
    const MessageId in_words = next_in_words(id);
    if (blocks_.empty()) [[likely]]
      return in_words;
    const auto block = block_from(id / 64);
    return block != blocks_.end() && (in_words == 0 || block->first() < in_words) ? block->first() : in_words;
  }

  /// Fills `out` from its start with the lowest members in [first, last], and returns how many.
  std::size_t list(MessageId first, MessageId last, std::span<MessageId> out) const;
  /// How many members lie in [first, last].
  std::uint64_t count(MessageId first, MessageId last) const;
  /// Adds the ids of `words`, which are sorted by index.
  void merge(std::span<const Word> words);
  void merge(const IdBlock& block);
  void merge(const IdSet& other);

  // Each member is in one of these two. Both are sorted, and some words may be empty.
  std::span<const Word> words() const { return words_; }
  const std::deque<IdBlock>& blocks() const { return blocks_; }
  std::uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  static std::uint64_t bit(MessageId id) { return Word::bit(id); }

  bool set(Word& word, MessageId id) {
    const bool added = (word.bits & bit(id)) == 0;
    word.bits |= bit(id);
    size_ += added ? 1 : 0;
    return added;
  }

  /// With a thin share of the traffic, nearly every id starts a word.
  bool may_append_word(std::uint64_t index) const {
    return !words_.empty() && words_.back().index < index && words_.size() <= pack_above_ && blocks_.empty();
  }

  /// Moves `hint` to the first word at or after `index`, which no block covers then. False if there is none.
  [[gnu::always_inline]] bool seek(std::size_t& hint, std::uint64_t index) const {
    if (hint < words_.size() && words_[hint].index == index) [[likely]]
      return true;
    if (hint + 1 >= words_.size() || words_[hint + 1].index != index) return search(hint, index);
    ++hint;
    return true;
  }

  MessageId next_in_words(MessageId id) const {
    if (!seek(next_hint_, id / 64)) return 0;
    std::uint64_t wanted = words_[next_hint_].index == id / 64 ? ~(bit(id) - 1) : ~std::uint64_t{0};
    for (; next_hint_ < words_.size(); ++next_hint_, wanted = ~std::uint64_t{0}) {
      const Word& word = words_[next_hint_];
      if ((word.bits & wanted) != 0) return word.index * 64 + std::countr_zero(word.bits & wanted);
    }
    return 0;
  }

  /// Makes sure that no block covers the word `index`. It may pack others.
  void uncover(std::uint64_t index) const {
    if (words_.size() > pack_above_) [[unlikely]]
      pack();
    if (!blocks_.empty()) [[unlikely]]
      unpack(block_from(index), index);
  }

  bool search(std::size_t& hint, std::uint64_t index) const;
  bool insert_elsewhere(MessageId id);
  std::size_t list_in_words(MessageId first, MessageId last, std::span<MessageId> out) const;
  void merge_into_words(std::span<const Word> words);
  void note_emptied_word();
  void drop_empty_words() const;

  using Blocks = std::deque<IdBlock>;
  std::vector<Word>::iterator word_from(std::uint64_t index) const;
  Blocks::iterator block_from(std::uint64_t index) const;
  void pack() const;
  void unpack(const Blocks::iterator& block, std::uint64_t index) const;

  mutable std::vector<Word> words_;
  std::uint64_t size_ = 0;
  mutable std::size_t emptied_words_ = 0;
  mutable std::size_t hint_ = 0;
  mutable std::size_t next_hint_ = 0;
  mutable std::size_t pack_above_ = kMostWordsUnpacked;
  mutable Blocks blocks_;  // No word, even an empty one, lies in the range of one.
};

}  // namespace tuowei2
