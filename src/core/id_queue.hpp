#pragma once

#include <string>

#include "model/types.hpp"

namespace tuowei2::core {

/// The ids that wait behind one key, in rising order. It stores the gaps between them in 7-bit groups, so an
/// id usually costs a byte or two. Both ends take constant time.
class IdQueue {
 public:
  /// Does nothing if it is there already.
  void insert(MessageId id);
  void pop();

  /// 0 when empty.
  MessageId head() const { return head_; }
  bool empty() const { return head_ == 0; }
  std::uint32_t size() const { return size_; }

 private:
  void push_front(MessageId id);

  MessageId head_ = 0;
  MessageId last_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t offset_ = 0;  // Of the gap after the head. What lies before it is free.
  std::string gaps_;
};

}  // namespace tuowei2::core
