#include "supervisor/board.hpp"

#include <algorithm>

#include "model/codec.hpp"
#include "shm_layout/sender_frames.hpp"

namespace tuowei2::supervisor {
namespace {

constexpr std::size_t kBoardRoomBytes = sizeof layout::BlockedBoard::words;

ByteBuffer encoding_of(const auto& value) {
  ByteBuffer encoded;
  codec::write(encoded, value);
  return encoded;
}

}  // namespace

ByteBuffer encode_for_board(const std::vector<Blockage>& blockages, std::set<std::string> in_demand) {
  if (ByteBuffer whole = encoding_of(blockages); whole.size() <= kBoardRoomBytes) return whole;

  std::vector<Blockage> shown;
  std::size_t bytes = encoding_of(shown).size();
  const auto has_room_for = [&](const auto& part) {
    const std::size_t more = encoding_of(part).size();
    if (bytes + more > kBoardRoomBytes) return false;
    bytes += more;
    return true;
  };
  for (const Blockage& blockage : blockages) {
    const Blockage total{{">"}, blockage.only_with_dedup_id, blockage.reason};
    if (std::ranges::count(blockage.patterns, ">") != 0 && has_room_for(total)) shown.push_back(total);
  }
  for (const Blockage& blockage : blockages) {
    for (const std::string& pattern : blockage.patterns) {
      if (pattern == ">" || in_demand.erase(pattern) == 0) continue;
      const Blockage single{{pattern}, false, blockage.reason};
      if (!shown.empty() && shown.back().reason == blockage.reason) {
        if (has_room_for(pattern)) shown.back().patterns.push_back(pattern);
      } else if (has_room_for(single)) {
        shown.push_back(single);
      }
    }
  }
  return encoding_of(shown);
}

}  // namespace tuowei2::supervisor
