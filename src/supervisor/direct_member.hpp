#pragma once

#include <deque>

#include "os/mapping.hpp"
#include "supervisor/session.hpp"

namespace tuowei2::supervisor {

/// A direct publisher or subscriber, and what it is yet to be told.
class DirectMember {
 public:
  /// Throws Error to refuse. `session` must outlast it.
  DirectMember(control::DirectAttach request, Session& session);

  const control::DirectEnd& end() const { return request_.end; }
  const std::vector<std::string>& patterns() const { return request_.patterns; }
  std::uint64_t client() const { return request_.client; }

  /// Readable once its process has died.
  int process() const { return handles_->process.get(); }
  /// Its memfd, which nobody else can write.
  int memory() const { return handles_->memory.get(); }
  // A publisher's and a subscriber's. Their writer can put anything there.
  const layout::DirectRingHeader& ring() const;
  const layout::DirectDesk& desk() const;

  /// It has so much unread that it is introduced to nobody more.
  bool is_swamped() const { return letters_.size() > 2 * layout::kMaxDirectPeers; }
  /// Queues this for both. Throws Error when out of descriptors.
  static void introduce(DirectMember& one, DirectMember& other);
  void tell(control::Reply reply) { letters_.push_back({std::move(reply)}); }
  /// Sends what its socket has room for. After an Error the rest stays queued.
  void flush();

 private:
  /// They outlive the member in a letter, so that what a publisher wrote before it went is still read.
  struct Handles {
    os::ForeignDescriptor process;
    os::ForeignDescriptor memory;
  };

  struct Letter {
    control::Reply reply;
    os::Descriptor socket;  // These two for an introduction.
    std::shared_ptr<const Handles> peer;
  };

  control::DirectAttach request_;
  Session& session_;
  std::shared_ptr<const Handles> handles_;
  os::Mapping mapping_;
  std::deque<Letter> letters_;
};

}  // namespace tuowei2::supervisor
