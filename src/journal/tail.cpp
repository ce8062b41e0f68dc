#include "journal/tail.hpp"

#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

#include "model/check.hpp"

namespace tuowei2::journal {
namespace {

constexpr std::uint64_t kStretchBytes = kMiB;
constexpr Duration kStaysDirty = std::chrono::seconds{1};

static_assert(kMaxLapBytes / sizeof(layout::MessageHeader) < kPowerCutIdJump);

// order[tail]: otherwise a crash, or a tool that reads along, could see a mark before what it covers.
void publish_word(std::uint64_t& word, std::uint64_t value) {
  layout::shared(word).store(value, std::memory_order_release);
}
std::uint64_t load_word(const std::uint64_t& word) {
  return layout::shared(word).load(std::memory_order_acquire);  // order[tail]
}

}  // namespace

std::optional<TailContents> TailContents::of(ByteView file, std::uint64_t identity, std::uint64_t boot_id) {
  if (file.size() < kBlockBytes) return std::nullopt;
  const auto& live = *reinterpret_cast<const TailHeader*>(file.data());
  if (load_word(live.boot_id) != boot_id || live.magic != kTailMagic || live.identity != identity) {
    return std::nullopt;
  }
  const TailHeader header{kTailMagic,
                          identity,
                          boot_id,
                          load_word(live.durable),
                          load_word(live.committed),
                          {load_word(live.laps[0]), load_word(live.laps[1])}};
  if ((header.laps[0] | header.laps[1]) % kBlockBytes != 0) return std::nullopt;
  return TailContents{header, file.subspan(kBlockBytes)};
}

ByteView TailContents::at(Position position, std::size_t bytes) const {
  const auto [older, newer] = std::ranges::minmax(header.laps);
  const std::uint64_t offset = position - (position >= newer ? newer : older);
  if (offset % 8 != 0 || offset > data.size() || bytes > data.size() - offset) return {};
  return data.subspan(offset, bytes);
}

Tail::Tail(Folder& folder, const Sizes& sizes, std::uint64_t largest_batch_bytes)
    : id_mask_{std::bit_ceil(sizes.lap / sizeof(layout::MessageHeader)) - 1},
      sizes_{sizes},
      file_{folder.open(kTailName, Open::kMap)},
      stretch_visits_(sizes.lap / kStretchBytes, Instant::min()) {
  offsets_ = std::make_unique_for_overwrite<std::uint32_t[]>(id_mask_ + 1);
  const std::uint64_t wanted = kBlockBytes + std::max(sizes.lap, block_ceiling(largest_batch_bytes));
  try {
    file_->allocate(wanted);
  } catch (const DiskError&) {
    // When full, some file systems refuse even space that the file already has.
    if (file_->size() < wanted) throw;
  }
  mapping_ = file_->map();
  header_ = reinterpret_cast<TailHeader*>(mapping_.data());
  data_ = mapping_.data() + kBlockBytes;
}

void Tail::resume(MessageId next_id) {
  // A lap that holds nothing unsynced is dropped, so all that is kept has been checked by reading through it.
  const Position spare_lap =
      durable() == committed() ? block_ceiling(committed()) : std::ranges::min(header_->laps);
  for (Position& lap : header_->laps) {
    if (durable() == committed() || lap >= committed()) publish_word(lap, spare_lap);
  }
  previous_lap_ = std::ranges::min(header_->laps);
  lap_ = std::ranges::max(header_->laps);
  first_id_ = lap_first_id_ = next_id;
  head_ = committed();
  if (durable() == head_) head_ = block_ceiling(head_);
  seal();
}

void Tail::reset(std::uint64_t identity, Position end, MessageId next_id) {
  publish_word(header_->boot_id, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // order[tail]
  *header_ = {kTailMagic, identity, 0, end, end, {}};
  resume(next_id);
}

void Tail::vouch(std::uint64_t boot_id) { publish_word(header_->boot_id, boot_id); }

std::uint64_t Tail::lap_limit() const {
  const std::uint64_t limit = head_ == lap_ ? block_floor(mapping_.size() - kBlockBytes) : sizes_.lap;
  const Position reusable = block_ceiling(durable());
  return reusable < lap_ ? std::min(limit, reusable - previous_lap_) : limit;
}

std::uint64_t Tail::free_bytes() const {
  const std::uint64_t used = block_ceiling(head_) - lap_;
  const std::uint64_t limit = std::min(lap_limit(), sizes_.lap);
  const Position reusable = block_ceiling(durable());
  return limit - std::min(limit, used) + (reusable - std::min(reusable, lap_));
}

bool Tail::can_claim(std::uint64_t bytes) const {
  invariant(bytes <= mapping_.size() - kBlockBytes, "a record fits the tail");
  return block_ceiling(head_) - lap_ + bytes <= lap_limit() || durable() == committed() ||
         lap_ + bytes <= block_ceiling(durable());
}

std::span<std::byte> Tail::claim(std::uint64_t bytes, MessageId next_id) {
  if (block_ceiling(head_) - lap_ + bytes > lap_limit()) {
    seal();
    publish_word(header_->laps[header_->laps[0] == lap_ ? 1 : 0], head_);
    previous_lap_ = std::exchange(lap_, head_);
    first_id_ = std::exchange(lap_first_id_, next_id);
    forgotten_bytes_ = 0;
  }
  const std::uint64_t offset = head_ - lap_;
  const std::uint64_t end = std::min(offset + std::max(bytes, sizes_.batch), lap_limit());
  if (end > forgotten_bytes_) forget_below(std::min(block_ceiling(end + sizes_.batch), lap_limit()));
  return {data_ + offset, end - offset};
}

void Tail::forget_below(std::uint64_t offset) {
  forgotten_bytes_ = offset;
  for (std::uint64_t step = std::bit_floor(lap_first_id_ - first_id_); step != 0; step /= 2) {
    const MessageId probe = first_id_ + step - 1;
    if (probe < lap_first_id_ && offsets_[probe & id_mask_] < offset) first_id_ = probe + 1;
  }
}

void Tail::forget_up_to(MessageId id) {
  first_id_ = std::max(first_id_, id + 1);
  lap_first_id_ = std::max(lap_first_id_, id + 1);
}

void Tail::commit(Position end) {
  head_ = end;
  publish_word(header_->committed, end);
}

void Tail::seal() {
  std::memset(data_ + (head_ - lap_), 0, block_ceiling(head_) - head_);
  head_ = block_ceiling(head_);
}

void Tail::set_durable(Position end) { publish_word(header_->durable, end); }

std::span<std::byte> Tail::run(Position from, Position to) const {
  if (from >= lap_) return {data_ + (from - lap_), to - from};
  return {data_ + (from - previous_lap_), std::min(to, lap_) - from};
}

void Tail::touch_ahead(Disk& disk, Instant now) {
  const std::size_t stretch = (head_ - lap_) / kStretchBytes;
  if (stretch == stretch_ || stretch_visits_.empty()) return;
  stretch_ = stretch;
  for (std::size_t ahead = 0; ahead < 3; ++ahead) {
    const std::size_t index = (stretch + ahead) % stretch_visits_.size();
    if (std::exchange(stretch_visits_[index], now) + kStaysDirty > now) continue;
    const std::span pages{data_ + index * kStretchBytes, kStretchBytes};
    disk.run_beside([file = file_, pages] { file->touch(pages); }, [] {});
  }
}

}  // namespace tuowei2::journal
