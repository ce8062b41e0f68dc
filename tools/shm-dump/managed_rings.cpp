#include <fmt/core.h>

#include <algorithm>

#include "model/limits.hpp"
#include "shm-dump/frames.hpp"
#include "shm-dump/rings.hpp"
#include "shm_layout/channel.hpp"

namespace tuowei2::dump {
namespace {

using layout::shared;

class ManagedRing {
 public:
  ManagedRing(const layout::RingMemory& memory, Traffic traffic, const Detail& detail, Ring& out)
      : memory_{memory}, traffic_{traffic}, detail_{detail}, wanted_{detail.records_for(out)}, out_{out} {}

  void read(Reader reader) {
    constexpr std::array<const char*, 4> kWords{"sends", "receipts", "deliveries", "results"};
    constexpr int kTries = 8;
    out_.carries = kWords.at(static_cast<std::size_t>(traffic_));
    out_.capacity_bytes = memory_.capacity_bytes;
    // What the reader has released may be overwritten under us. Only if it has not is nonsense damage.
    for (int tries = 0; tries < kTries; ++tries) {
      const std::uint64_t fault = read_unread(reader);
      if (out_.damage.empty() || released() <= fault || released() == reader.position) break;
      out_.damage.clear();
    }
    if (out_.damage.empty()) add_read_records(*reader.position);
    const std::uint64_t written = shared(memory_.cursors->written_bytes).load();
    std::erase_if(out_.records,
                  [&](const Record& record) { return written - record.position > memory_.capacity_bytes; });
    for (Record& record : out_.records) record.is_read = record.position < released();
    out_.readers.push_back(std::move(reader));
  }

 private:
  std::uint64_t released() const { return shared(memory_.cursors->released_bytes).load(); }

  /// Returns where it stopped.
  std::uint64_t read_unread(Reader& reader) {
    layout::RingReader frames{memory_, released()};
    reader.position = frames.position();
    reader.lag_bytes = out_.used_bytes = frames.refresh();
    reader.lag_records = 0;
    out_.records.clear();
    out_.written_bytes = frames.position() + frames.unread_bytes();
    if (frames.damaged() || (out_.written_bytes | frames.position()) % layout::kFrameAlignment != 0) {
      out_.written_bytes = shared(memory_.cursors->written_bytes).load();
      out_.damage = "its cursors are impossible";
      return frames.position();
    }
    for (auto frame = frames.peek(); frame; frames.pop(*frame), frame = frames.peek(), ++reader.lag_records) {
      if (out_.records.size() == wanted_) continue;
      std::optional<Record> record = decode(frames.position(), *frame);
      if (!record) break;
      out_.records.push_back(std::move(*record));
    }
    if (frames.unread_bytes() != 0)
      out_.damage = fmt::format("the record at {} is malformed", frames.position());
    return frames.position();
  }

  std::optional<Record> decode(std::uint64_t position, const layout::Frame& frame) const {
    const ByteBuffer copy{frame.body.begin(), frame.body.end()};
    std::optional<Record> record = decode_frame(traffic_, frame.kind, copy, detail_);
    if (!record) return std::nullopt;
    record->position = position;
    record->bytes = frame.end - position;
    return record;
  }

  /// Frames link only forwards, so this looks back for a sound one that ends where the next starts.
  std::optional<Record> record_before(std::uint64_t end) const {
    const std::uint64_t reach = std::min({end, memory_.capacity_bytes - (out_.written_bytes - end),
                                          sizeof(layout::FrameHeader) + layout::kMaxInlineBytes});
    for (std::uint64_t stride = sizeof(layout::FrameHeader); stride <= reach;
         stride += layout::kFrameAlignment) {
      const std::byte* start = memory_.at(end - stride);
      const layout::FrameHeader header = shared(*reinterpret_cast<const layout::FrameHeader*>(start)).load();
      if (header.size_bytes < sizeof header ||
          layout::round_up(header.size_bytes, layout::kFrameAlignment) != stride)
        continue;
      const ByteView body{start + sizeof header, header.size_bytes - sizeof header};
      // Its pages may have gone back to the system, and reading them would bring them back.
      if ((header.kind & layout::kSpilled) != 0 && body.size() == sizeof(layout::SpillReference))
        return Record{.position = end - stride, .bytes = stride, .kind = "large"};
      if (auto record = decode(end - stride, {header.kind, body, end})) return record;
    }
    return std::nullopt;
  }

  void add_read_records(std::uint64_t end) {
    std::vector<Record> earlier;
    while (out_.records.size() + earlier.size() < wanted_) {
      std::optional<Record> record = record_before(end);
      if (!record) break;
      end = record->position;
      earlier.push_back(std::move(*record));
    }
    out_.records.insert(out_.records.begin(), earlier.rbegin(), earlier.rend());
  }

  layout::RingMemory memory_;
  Traffic traffic_;
  const Detail& detail_;
  std::size_t wanted_;
  Ring& out_;
};

}  // namespace

void read_channel(const Memory& memory, const Detail& detail, Ring& up, Ring& down) {
  const auto* live = memory.as<layout::ChannelHeader>();
  const layout::ChannelHeader header = live != nullptr ? *live : layout::ChannelHeader{};
  const bool is_sender = header.kind == layout::ChannelKind::kSender;
  const layout::ChannelShape shape{header.kind, header.max_payload_bytes};
  up.id = down.id = fmt::format("{:016x}", header.channel_id);
  if ((!is_sender && header.kind != layout::ChannelKind::kInstance) ||
      header.max_payload_bytes > kMaxPayloadCeilingBytes || shape.total_bytes() != memory.mapping.size()) {
    up.damage = down.damage = "its header does not fit its memory";
    return;
  }
  std::byte* base = memory.mapping.data();
  ManagedRing{shape.up(base), is_sender ? Traffic::kSends : Traffic::kResults, detail, up}.read(
      {.name = "supervisor", .is_asleep = header.supervisor_waiting != 0});
  ManagedRing{shape.down(base), is_sender ? Traffic::kReceipts : Traffic::kDeliveries, detail, down}.read(
      {.name = "client",
       .is_asleep = (header.client_waiting & (layout::kOnBell | layout::kOnDescriptor)) != 0});
}

}  // namespace tuowei2::dump
