// The registry's dealings with the direct lane.
#include "supervisor/registry.hpp"

namespace tuowei2::supervisor {

void Registry::attach_direct(std::uint64_t number, Visitor& visitor, const control::DirectAttach& request) {
  auto member = std::make_unique<DirectMember>(request, visitor.session);
  // One that is already running is never turned away by a lower limit: its memory is in use either way.
  if (!request.resuming) quota_.check_room_for(member->client(), member->end().memory_bytes());
  poller_.add(member->process(), os::Poller::Watch::kEachSignal, number * kSources + kProcess);
  try {
    direct_.join(*member);
  } catch (const Error&) {
    poller_.remove(member->process());
    throw;
  }
  quota_.add(member->client(), member->end().memory_bytes());
  visitor.direct = std::move(member);
}

void Registry::forget_direct(const DirectMember& member) {
  poller_.remove(member.process());
  direct_.leave(member);
  quota_.remove(member.client(), member.end().memory_bytes());
}

}  // namespace tuowei2::supervisor
