// The requests of tools that look on: trace, log and shm-dump.
#include "supervisor/registry.hpp"

namespace tuowei2::supervisor {

bool Registry::serve_tool(std::uint64_t number, Visitor& visitor, const control::Request& request) {
  if (const auto* query = std::get_if<TraceQuery>(&request)) {
    tracer_.ask(number, *query);
    visitor.answer.emplace();
  } else if (const auto* setting = std::get_if<control::SetLog>(&request)) {
    if (setting->level || setting->messages) Access::check_may_operate(visitor.session.peer());
    visitor.session.reply(log_.change(*setting));
  } else if (const auto* opening = std::get_if<control::OpenMemory>(&request)) {
    Access::check_may_operate(visitor.session.peer());
    lend_memory(visitor.session, opening->after);
  } else {
    return false;
  }
  return true;
}

void Registry::advance_trace() {
  std::optional<trace::Tracer::Finished> finished = tracer_.advance();
  if (!finished) return;
  // A visitor that is owed an answer is not seen off.
  visitors_.at(finished->asker).answer->reply = std::move(finished->reply);
  answering_.push_back(finished->asker);
}

void Registry::lend_memory(Session& session, std::uint64_t after) const {
  control::MemoryPage page;
  std::vector<int> descriptors;
  for (auto entry = visitors_.upper_bound(after);
       entry != visitors_.end() && descriptors.size() < os::kMaxDescriptorsPerSend; ++entry) {
    const auto& [number, visitor] = *entry;
    if (!visitor.channel && !visitor.direct) continue;
    page.entries.push_back({number, visitor.session.peer().pid,
                            visitor.channel ? visitor.channel->member() : visitor.direct->end().name});
    descriptors.push_back(visitor.channel ? visitor.channel->memory() : visitor.direct->memory());
  }
  session.reply(page, descriptors);
}

}  // namespace tuowei2::supervisor
