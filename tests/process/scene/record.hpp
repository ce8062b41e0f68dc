// One history that many processes write. It is a mapped file, so kill -9 loses nothing that was added.
#pragma once

#include <string>

#include "checker/history.hpp"
#include "os/mapping.hpp"

namespace tuowei2::scene {

class Record {
 public:
  /// A new one.
  Record();
  /// Another process's, by its path().
  explicit Record(const std::string& path);

  std::string path() const;

  void add(const checker::Happening& what);
  /// A number that no one else gets, for a message, a run or a thread. Never 0.
  std::uint32_t unique_number();

  /// Leaves out the events that are still being written.
  checker::History history() const;

  template <class Kind>
  std::uint64_t count() const {
    return count(checker::Happening{Kind{}}.index());
  }

  template <class Kind>
  std::vector<Kind> all() const {
    std::vector<Kind> found;
    for (const checker::Event& event : history()) {
      if (const auto* one = std::get_if<Kind>(&event.what)) found.push_back(*one);
    }
    return found;
  }

  /// Ends the wait of every handler whose script waits for it.
  void release();
  bool released() const;

 private:
  struct Contents;
  Contents& contents() const { return *reinterpret_cast<Contents*>(mapping_.data()); }
  std::uint64_t count(std::size_t kind) const;

  os::Descriptor file_;
  os::Mapping mapping_;
};

}  // namespace tuowei2::scene
