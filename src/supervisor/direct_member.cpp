#include "supervisor/direct_member.hpp"

#include "os/wait.hpp"
#include "supervisor/descriptor_limit.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {

DirectMember::DirectMember(control::DirectAttach request, Session& session)
    : request_{std::move(request)}, session_{session} {
  std::vector<os::ForeignDescriptor> descriptors = session.take_descriptors();
  if (descriptors.size() != 2 || !descriptors[0].is_pidfd())
    throw Error{TUOWEI2_DAMAGED, "the client's request to attach is malformed"};
  control::check(request_);
  for (const os::ForeignDescriptor& descriptor : descriptors) check_may_keep(descriptor.get());
  request_.end.pid = static_cast<std::uint32_t>(session.peer().pid);
  handles_ = std::make_shared<Handles>(Handles{std::move(descriptors[0]), std::move(descriptors[1])});
  mapping_ = os::map_sealed_memory(memory(), end().memory_bytes(), os::Access::kReadOnly);
}

const layout::DirectRingHeader& DirectMember::ring() const {
  return *reinterpret_cast<const layout::DirectRingHeader*>(mapping_.data());
}

const layout::DirectDesk& DirectMember::desk() const {
  return *reinterpret_cast<const layout::DirectDesk*>(mapping_.data());
}

void DirectMember::introduce(DirectMember& one, DirectMember& other) {
  auto [ones_socket, others_socket] = os::make_socket_pair();
  check_may_keep(others_socket.get());
  const std::uint64_t pair = os::random_word() | 1;
  one.letters_.push_back(
      {control::DirectIntroduction{pair, other.end()}, std::move(ones_socket), other.handles_});
  other.letters_.push_back(
      {control::DirectIntroduction{pair, one.end()}, std::move(others_socket), one.handles_});
}

void DirectMember::flush() {
  for (; !letters_.empty(); letters_.pop_front()) {
    const Letter& letter = letters_.front();
    std::vector<int> descriptors;
    if (letter.peer)
      descriptors = {letter.socket.get(), letter.peer->process.get(), letter.peer->memory.get()};
    if (!session_.offer(letter.reply, descriptors)) return;
  }
}

}  // namespace tuowei2::supervisor
