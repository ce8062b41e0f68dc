// Arbitrary down rings, cursors and boards against the client's engines.
#include <list>

#include "client/inbox.hpp"
#include "client/outbox.hpp"
#include "fuzz/wild_channel.hpp"
#include "model/codec.hpp"

namespace tuowei2::fuzz {
namespace {

/// Reads all of it, so that a sanitizer sees where it lies.
void read_job(const client::Job& job) {
  const MessageView view = job.view();
  std::string copy{as_text(view.bytes())};
  copy.append(view.trace_id()).append(job.dead_reason);
  for (const auto& [name, value] : view.headers()) copy.append(name).append(value);
  invariant(copy.size() >= sizeof(layout::MessageHeader), "a job holds a message");
}

void write_delivery(Input& input, WildChannel& channel) {
  const auto ticket = [&] { return static_cast<std::uint16_t>(input.near(input.below(6))); };
  const layout::DeliverFrame frame{ticket(),
                                   input.below(2) == 0 ? layout::kNoTicket : ticket(),
                                   static_cast<std::uint32_t>(input.below(256)),
                                   static_cast<std::uint32_t>(input.near(channel.header().epoch)),
                                   0,
                                   static_cast<std::uint32_t>(input.below(4)) & 3U};
  channel.write(input, layout::kDeliver, bytes_of(frame) + draw_message(input));
}

void take_next(client::Inbox& inbox, std::list<client::Job>& jobs) {
  const client::Next next = inbox.look();
  client::Job job;
  if (next == client::Next::kDeadLetter) {
    inbox.take_dead_letter(job);
    read_job(job);
  } else if (next != client::Next::kNothing &&
             inbox.start(job, jobs.empty() ? client::Reading::kInPlace : client::Reading::kCopy)) {
    read_job(job);
    jobs.push_back(std::move(job));
  }
}

void fuzz_inbox(Input& input) {
  WildChannel channel{layout::ChannelKind::kInstance, WildChannel::Ring::kDown};
  channel.header().concurrency = 3;
  client::Inbox inbox{{channel.base(), kMaxPayloadBytes}};
  std::list<client::Job> jobs;
  while (!input.empty()) {
    const std::size_t action = input.below(32);
    if (action < 9) {
      write_delivery(input, channel);
    } else if (action < 19) {
      take_next(inbox, jobs);
    } else if (action < 26 && !jobs.empty()) {
      std::ignore = inbox.superseded(jobs.front());
      inbox.let_go(jobs.front());
      inbox.finish(jobs.front().attempt,
                   {static_cast<tuowei2_verdict>(input.below(3)), input.take(input.below(2))});
      jobs.pop_front();
    } else if (action == 26) {
      channel.write(input, layout::kDeadLetter,
                    bytes_of(layout::DeadLetterFrame{}) + draw_message(input) + "why");
    } else if (action == 27) {
      ++channel.header().epoch;
    } else if (action == 28) {
      channel.scribble(input);
    } else if (action == 29) {
      inbox.suspend();
      inbox.prepare_resume();
      inbox.resume(kMaxPayloadBytes);
    } else if (action == 30 && input.below(4) == 3) {
      inbox.leave();
    }
    std::ignore = inbox.publish();
  }
  inbox.retry_running("the end");
}

void write_receipt(Input& input, WildChannel& channel, std::uint64_t position) {
  const std::uint64_t id = input.below(4);
  const auto small = [&] { return static_cast<std::uint32_t>(input.below(3)); };
  const std::string bodies[] = {
      bytes_of(layout::StoredFrame{position, id, small(), small(), small(), small()}),
      bytes_of(layout::RefusedFrame{position, input.near(TUOWEI2_LIMIT)}) + "why",
      bytes_of(layout::OutcomeFrame{id, static_cast<layout::GroupOutcome>(1 + small()), small()})
          .append(input.take(3)),
      bytes_of(layout::SettledFrame{id})};
  const std::size_t choice = input.below(std::size(bodies));
  channel.write(input, layout::kStored + choice, bodies[choice]);
}

void write_board(Input& input, const WildChannel& channel) {
  ByteBuffer encoded;
  codec::write(encoded, std::vector<Blockage>{{{std::string{input.text()}}, false, "full"}});
  input.disturb(encoded);
  auto& board = layout::ChannelShape::board<layout::BlockedBoard>(channel.base());
  std::memcpy(board.words, encoded.data(), encoded.size());
  board.size_bytes = input.near(encoded.size());
  channel.header().board_version += 2;
}

void fuzz_outbox(Input& input) {
  WildChannel channel{layout::ChannelKind::kSender, WildChannel::Ring::kDown};
  client::Outbox outbox{{channel.base(), kMaxPayloadBytes}, {1, 2}};
  std::vector<std::unique_ptr<client::Tracked>> sends;
  while (!input.empty()) {
    const std::size_t action = input.below(16);
    if (action < 4 || sends.empty()) {
      client::Tracked& send = *sends.emplace_back(std::make_unique<client::Tracked>());
      send.level = static_cast<tuowei2_level>(input.below(4));
      accepts([&] { outbox.put({.size = sizeof(tuowei2_message), .event = {"e.one", 5}}, {}, &send); });
    } else if (action < 11) {
      write_receipt(input, channel, sends[input.below(sends.size())]->position);
    } else if (action == 11) {
      write_board(input, channel);
    } else if (action == 12) {
      channel.scribble(input);
      channel.header().durable_id = input.below(4);
    } else if (action == 13) {
      outbox.resume(kMaxPayloadBytes);
    } else if (action == 14) {
      outbox.receipts().abandon(*sends[input.below(sends.size())], "the time ran out");
      outbox.count_unstored(outbox.position());
    }
    outbox.collect();
    std::ignore = outbox.publish();
    // Its owner may free a send that is done, so the outbox must have let go of it.
    std::erase_if(sends, [](const auto& send) { return send->done; });
  }
}

}  // namespace
}  // namespace tuowei2::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tuowei2::fuzz::Input input{data, size};
  input.below(2) == 0 ? tuowei2::fuzz::fuzz_inbox(input) : tuowei2::fuzz::fuzz_outbox(input);
  return 0;
}
