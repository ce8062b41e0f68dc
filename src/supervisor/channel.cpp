#include "supervisor/channel.hpp"

#include <algorithm>

#include "model/limits.hpp"
#include "os/socket.hpp"
#include "os/wait.hpp"
#include "supervisor/descriptor_limit.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::supervisor {
namespace {

constexpr ChannelId kChannelIdLimit = ChannelId{1} << 62;

layout::ChannelKind kind_of(const control::Attach& request) {
  return request.registration ? layout::ChannelKind::kInstance : layout::ChannelKind::kSender;
}

}  // namespace

Channel::Channel(const control::Attach& request, std::vector<os::ForeignDescriptor> descriptors,
                 std::uint64_t max_payload_bytes, std::function<void()> on_closed)
    : id_{request.resume ? request.resume->channel : 1 + os::random_word() % (kChannelIdLimit - 1)},
      client_{request.client},
      member_{request.registration ? request.registration->group + "/" + request.registration->instance : ""},
      shape_{kind_of(request), request.resume ? request.resume->max_payload_bytes : max_payload_bytes},
      on_closed_{std::move(on_closed)} {
  const std::size_t expected = std::size_t{1} + (request.registration ? 1 : 0) + (request.resume ? 1 : 0);
  if (descriptors.size() != expected || !descriptors.front().is_pidfd() || id_ == 0 ||
      id_ >= kChannelIdLimit ||
      (request.resume && request.resume->max_payload_bytes > kMaxPayloadCeilingBytes)) {
    throw Error{TUOWEI2_DAMAGED, "the client's request to attach is malformed"};
  }
  process_ = std::move(descriptors.front());
  if (request.registration) doorbell_ = std::move(descriptors[1]);
  memory_ = request.resume
                ? std::move(descriptors.back())
                : os::ForeignDescriptor{os::make_sealed_memory("tuowei2-channel", shape_.total_bytes())};
  check_may_keep(std::max({process_.get(), doorbell_.get(), memory_.get(), signal_.get()}));
  mapping_ = os::map_sealed_memory(memory_.get(), shape_.total_bytes(), os::Access::kReadWrite);
  if (request.resume) return;
  layout::ChannelHeader& header = layout::ChannelShape::header(mapping_.data());
  header.magic = layout::kChannelMagic;
  header.layout_version = layout::kLayoutVersion;
  header.kind = kind_of(request);
  header.channel_id = id_;
  header.max_payload_bytes = max_payload_bytes;
}

std::uint64_t Channel::waiting_sends() const {
  constexpr std::uint64_t kMostCounted = 128;
  if (!member_.empty()) return 0;
  layout::RingReader outbox{shape_.up(mapping_.data())};
  const std::size_t bytes = outbox.refresh();
  std::uint64_t count = 0;
  for (auto frame = outbox.peek(); frame && count < kMostCounted; frame = outbox.peek()) {
    outbox.pop(*frame);
    ++count;
  }
  return count == 0 ? 0 : count * bytes / (bytes - outbox.unread_bytes());
}

void Channel::wake(std::uint32_t waiting) {
  const layout::ChannelHeader& header = layout::ChannelShape::header(mapping_.data());
  if ((waiting & layout::kOnBell) != 0) {
    layout::shared(header.bell).fetch_add(1);
    os::futex_wake_all(header.bell);
  }
  if ((waiting & layout::kOnDescriptor) != 0 && doorbell_) os::ring_doorbell(doorbell_.get());
}

}  // namespace tuowei2::supervisor
