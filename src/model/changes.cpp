#include "model/changes.hpp"

#include "model/codec.hpp"
#include "model/record_header.hpp"

namespace tuowei2 {

void encode_record(ByteBuffer& out, const Change& change) {
  const std::size_t start = out.size();
  out.resize(start + sizeof(RecordHeader));
  codec::write(out, change);
  const std::size_t size = layout::round_up(out.size() - start, 8);
  out.resize(start + size);
  const RecordHeader header{static_cast<std::uint32_t>(size), RecordKind::kChange, {}};
  std::memcpy(out.data() + start, &header, sizeof header);
}

Change decode_record(ByteView record) {
  RecordHeader header{};
  codec::take(record, &header, sizeof header);
  if (header.kind != RecordKind::kChange) codec::malformed();
  return codec::read<Change>(record);
}

}  // namespace tuowei2
