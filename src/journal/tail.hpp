// The tail is a mapped file that holds the newest part of the stream. What is committed there outlives the
// process, and the segments are written straight from it. It is used in laps, each from its first byte, so a
// batch is always contiguous; and a byte is reused only once it is durable.
#pragma once

#include <array>

#include "journal/format.hpp"
#include "journal/options.hpp"

namespace tuowei2::journal {

inline constexpr const char* kTailName = "tail";
inline constexpr std::uint64_t kTailMagic = 0x4c49'4154'3257'5554;  // "TUW2TAIL"

/// Fills the file's first block. Each word changes by a single store, so a crash never tears it.
struct TailHeader {
  std::uint64_t magic;
  std::uint64_t identity;
  std::uint64_t boot_id;         // Under any other, nothing here is believed.
  Position durable;              // The end of the last batch that is synced.
  Position committed;            // The end of the last batch.
  std::array<Position, 2> laps;  // Where the last two began, in either order.
};
static_assert(sizeof(TailHeader) == 56);

/// What a tail holds that the segments may not.
struct TailContents {
  TailHeader header;
  ByteView data;

  /// Nothing unless `file` is a tail that this journal wrote since the machine started.
  static std::optional<TailContents> of(ByteView file, std::uint64_t identity, std::uint64_t boot_id);
  ByteView at(Position position, std::size_t bytes) const;
};

class Tail {
 public:
  Tail(Folder& folder, const Sizes& sizes, std::uint64_t largest_batch_bytes);

  ByteView file_bytes() const { return mapping_; }
  /// Carries on with what the file holds.
  void resume(MessageId next_id);
  /// Starts afresh after `end`. A later process believes none of it before vouch().
  void reset(std::uint64_t identity, Position end, MessageId next_id);
  void vouch(std::uint64_t boot_id);

  Position committed() const { return header_->committed; }
  Position durable() const { return header_->durable; }
  /// Where the next batch starts.
  Position head() const { return head_; }
  std::uint64_t free_bytes() const;

  bool can_claim(std::uint64_t bytes) const;
  /// Room at head(), which may move to a block boundary first: `bytes`, and up to a usual batch if it is
  /// free.
  std::span<std::byte> claim(std::uint64_t bytes, MessageId next_id);
  void commit(Position end);
  /// Moves head() to a block boundary, so that all that is committed can be written.
  void seal();
  void set_durable(Position end);
  /// The bytes from `from` up to `to`, or to the end of their lap.
  std::span<std::byte> run(Position from, Position to) const;

  void index(MessageId id, const std::byte* record) {
    offsets_[id & id_mask_] = static_cast<std::uint32_t>(record - data_);
  }
  /// The lowest id still here. All below it are durable.
  MessageId first_id() const { return first_id_; }
  /// `id` and all below it are durable.
  void forget_up_to(MessageId id);
  const layout::MessageHeader* message(MessageId id) const {
    return reinterpret_cast<const layout::MessageHeader*>(data_ + offsets_[id & id_mask_]);
  }

  /// Has the pages ahead of head() faulted in beside, where writeback may have cleaned them.
  void touch_ahead(Disk& disk, Instant now);

 private:
  std::uint64_t lap_limit() const;
  void forget_below(std::uint64_t offset);

  std::byte* data_ = nullptr;
  std::unique_ptr<std::uint32_t[]> offsets_;
  std::uint64_t id_mask_;
  MessageId first_id_ = 0;
  MessageId lap_first_id_ = 0;

  Sizes sizes_;
  std::shared_ptr<File> file_;
  std::span<std::byte> mapping_;
  TailHeader* header_ = nullptr;
  Position head_ = 0;
  Position lap_ = 0;
  Position previous_lap_ = 0;
  std::uint64_t forgotten_bytes_ = 0;  // No id of the previous lap is indexed below this offset.

  std::vector<Instant> stretch_visits_;  // When each stretch of a lap was last about to be written.
  std::size_t stretch_ = ~std::size_t{0};
};

}  // namespace tuowei2::journal
