#include "process/scene/record.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>

#include "model/check.hpp"
#include "os/wait.hpp"

namespace tuowei2::scene {

/// Pages cost nothing until they are used.
struct Record::Contents {
  struct Slot {
    checker::Event event;
    std::atomic<bool> written;
  };
  static constexpr std::size_t kSlots = std::size_t{1} << 27;

  std::atomic<std::uint64_t> used;  // Taking a slot is what puts events in one order.
  std::atomic<std::uint32_t> last_number;
  std::atomic<bool> released;
  std::atomic<std::uint64_t> counts[std::variant_size_v<checker::Happening>];
  Slot slots[kSlots];
};

Record::Record()
    : file_{os::make_sealed_memory("history", sizeof(Contents))},
      mapping_{file_.get(), sizeof(Contents), os::Access::kReadWrite} {}

Record::Record(const std::string& path)
    : file_{os::Descriptor::checked(open(path.c_str(), O_RDWR | O_CLOEXEC), "open the history")},
      mapping_{file_.get(), sizeof(Contents), os::Access::kReadWrite} {}

std::string Record::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.get()); }

void Record::add(const checker::Happening& what) {
  const Duration time = os::steady_now().time_since_epoch();
  const std::uint64_t place = contents().used++;
  invariant(place < Contents::kSlots, "the history fits its file");
  Contents::Slot& slot = contents().slots[place];
  slot.event = {time, what};
  slot.written.store(true, std::memory_order_release);
  ++contents().counts[what.index()];
}

std::uint32_t Record::unique_number() { return ++contents().last_number; }

checker::History Record::history() const {
  checker::History history;
  const std::uint64_t used = contents().used;
  history.reserve(used);
  for (const Contents::Slot& slot : std::span{contents().slots, used}) {
    if (slot.written.load(std::memory_order_acquire)) history.push_back(slot.event);
  }
  return history;
}

std::uint64_t Record::count(std::size_t kind) const { return contents().counts[kind]; }
void Record::release() { contents().released = true; }
bool Record::released() const { return contents().released; }

}  // namespace tuowei2::scene
