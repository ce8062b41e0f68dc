#include "rig.hpp"

#include <poll.h>

#include <cstring>

#include "model/codec.hpp"

namespace tuowei2::journal {
namespace {

enum RigChange : std::uint64_t { kRigMark, kRigAck, kRigState };

std::uint64_t payload_word(MessageId id, std::size_t index) { return (id * 0x9e37'79b9'7f4a'7c15) ^ index; }

}  // namespace

Options small_options() {
  return {.segment_bytes = 64 * kKiB, .keep_segments = 3, .max_payload_bytes = kKiB};
}

void write_message(std::byte* record, std::size_t record_bytes, MessageId id, WallTime time) {
  const layout::MessageHeader header{
      .record_bytes = static_cast<std::uint32_t>(record_bytes),
      .record_kind = static_cast<std::uint8_t>(RecordKind::kMessage),
      .timestamp_ns = time.time_since_epoch().count(),
      .payload_bytes = static_cast<std::uint32_t>(record_bytes - sizeof header)};
  std::memcpy(record, &header, sizeof header);
  auto* words = reinterpret_cast<std::uint64_t*>(record + sizeof header);
  for (std::size_t index = 0; index < header.payload_bytes / 8; ++index)
    words[index] = payload_word(id, index);
}

bool is_intact(const layout::MessageHeader& message) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(&message + 1);
  for (std::size_t index = 0; index < message.payload_bytes / 8; ++index) {
    if (words[index] != payload_word(message.id, index)) return false;
  }
  return message.record_bytes == sizeof message + message.payload_bytes;
}

ByteBuffer change_of(std::span<const std::uint64_t> words) {
  const RecordHeader header{static_cast<std::uint32_t>(sizeof header + words.size_bytes()),
                            RecordKind::kChange};
  ByteBuffer record;
  codec::append(record, &header, sizeof header);
  codec::append(record, words.data(), words.size_bytes());
  return record;
}

std::string error_of(tuowei2_code code, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

Rig::Rig(Disk& disk, Options settings) : options{std::move(settings)}, disk_{disk} {
  options.log = [this](Severity, std::string_view text) { log_.emplace_back(text); };
}

void Rig::apply(ByteView record) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(record.data());
  if (const layout::MessageHeader* message = as_message(record)) {
    live_.insert(message->id);
  } else if (words[1] == kRigAck) {
    live_.erase(words[2]);
  } else if (words[1] == kRigState) {
    digest_ = words[2];
    live_ = {words + 3, words + record.size() / 8};
    return;
  }
  digest_ = digest_ * 0x100'0000'01b3 + crc32c(record);
}

void Rig::open(Loss loss) {
  live_.clear();
  digest_ = 0;
  journal_.emplace(disk_, options, [this](ByteView record) { apply(record); });
  EXPECT_GT(journal_->next_id(), highest_id_) << "an id would be reused";
  EXPECT_EQ(journal_->durable_position(), journal_->position());
  EXPECT_EQ(journal_->durable_id(), journal_->next_id() - 1);
  if (loss != Loss::kAnything) {
    const auto from =
        history_.begin() + static_cast<std::ptrdiff_t>(loss == Loss::kNothingStored ? stored_ : durable_);
    const auto found = std::ranges::find(from, history_.end(), digest_, &Step::digest);
    EXPECT_TRUE(found != history_.end() && found->may_end_batch)
        << "this is not a state that may be recovered";
  }
  history_ = {{digest_, 0, true}};
  stored_ = durable_ = 0;
}

MessageId Rig::try_send(std::size_t record_bytes) {
  // As the supervisor does: first the message, then the same with its targets.
  std::byte* record = journal_->reserve_message(record_bytes - 8);
  if (record == nullptr) return 0;
  write_message(record, record_bytes - 8, journal_->next_id(), now.wall);
  const std::byte* again = journal_->reserve_message(record_bytes);
  if (again == nullptr) return 0;
  EXPECT_EQ(again, record);
  write_message(record, record_bytes, journal_->next_id(), now.wall);
  const MessageId id = journal_->add_message(record);
  live_record_bytes = std::max(live_record_bytes, record_bytes);
  apply({record, record_bytes});
  history_.push_back({digest_, journal_->position(), false});
  append(std::array<std::uint64_t, Journal::kMarkBytes / 8 - 1>{kRigMark, id});
  EXPECT_EQ(history_.back().position, history_[history_.size() - 2].position + Journal::kMarkBytes);
  return id;
}

MessageId Rig::send(std::size_t record_bytes) {
  MessageId id = 0;
  run_until([&] { return (id = try_send(record_bytes)) != 0 || !journal_->trouble().empty(); });
  commit();
  turn();
  return id;
}

void Rig::append(std::span<const std::uint64_t> words) {
  const ByteBuffer record = change_of(words);
  journal_->append(record);
  apply(record);
  history_.push_back({digest_, journal_->position(), true});
}

void Rig::ack(MessageId id, std::size_t padding_words) {
  std::vector<std::uint64_t> words{kRigAck, id};
  words.resize(words.size() + padding_words);
  append(words);
}

void Rig::commit() {
  journal_->commit();
  stored_ = history_.size() - 1;
  highest_id_ = journal_->next_id() - 1;
}

bool Rig::turn() {
  commit();
  const bool progressed = journal_->pump(now);
  while (durable_ < stored_ && history_[durable_ + 1].position <= journal_->durable_position()) ++durable_;
  if (!takes_checkpoints || !journal_->wants_checkpoint(now)) return progressed;
  start_checkpoint();
  return true;
}

void Rig::start_checkpoint() {
  std::vector<std::uint64_t> words{kRigState, digest_};
  words.insert(words.end(), live_.begin(), live_.end());
  IdSet ids;
  for (const MessageId id : live_) ids.insert(id);
  journal_->checkpoint([state = SavedState{change_of(words), std::move(ids),
                                           live_.size() * live_record_bytes}] { return state; });
}

/// Waits as a sleeping supervisor would. False if nothing would ever wake it.
bool Rig::wait() {
  const Instant deadline = journal_->next_deadline();
  if (deadline <= now.steady) return true;
  if (disk_.has_pending()) {
    pollfd readable{.fd = disk_.descriptor(), .events = POLLIN};
    return readable.fd < 0 || ::poll(&readable, 1, 60'000) == 1;
  }
  if (deadline == kNever) return false;
  now.steady = deadline;
  return true;
}

void Rig::run_until(const std::function<bool()>& done) {
  for (int turns = 0; !done();) {
    do {
      if (++turns == 1'000'000) throw std::runtime_error{"the journal spins"};
      if (turn()) break;
      if (!wait()) throw std::runtime_error{"the journal would never wake its caller"};
    } while (true);
  }
}

void Rig::sync() {
  commit();
  journal_->request_sync();
  run_until([&] { return journal_->durable_position() == journal_->position(); });
}

void Rig::checkpoint() {
  const auto is_done = [&] { return !journal_->is_maintaining(); };
  run_until(is_done);
  commit();
  start_checkpoint();
  run_until(is_done);
}

void Rig::settle() {
  for (int turns = 0; turn() || wait();) {
    if (++turns == 100'000) throw std::runtime_error{"the journal never comes to rest"};
  }
}

Lookup Rig::read(MessageId id) {
  Lookup lookup;
  run_until([&] { return !(lookup = journal_->find(id)).is_loading(); });
  return lookup;
}

void Rig::expect_live_messages_intact() {
  for (const MessageId id : live_) {
    const layout::MessageHeader* message = read(id).message;
    ASSERT_TRUE(message != nullptr && message->id == id && is_intact(*message)) << "message " << id;
  }
}

bool Rig::has_logged(std::string_view text) const {
  return std::ranges::any_of(log_, [&](const std::string& line) { return line.find(text) != line.npos; });
}

}  // namespace tuowei2::journal
