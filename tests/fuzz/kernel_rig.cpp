#include "fuzz/kernel_rig.hpp"

namespace tuowei2::fuzz {

using namespace std::chrono_literals;

void WildClient::speak(Input& input) {
  down.refresh();
  while (const auto frame = down.peek()) {
    const auto delivery = frame->fixed<layout::DeliverFrame>();
    if (request.registration && frame->kind == layout::kDeliver && delivery &&
        MessageView::fits(frame->body.subspan(sizeof *delivery))) {
      attempts.push_back({MessageView{frame->body.data() + sizeof *delivery}.id(), delivery->serial,
                          delivery->ticket, static_cast<std::uint16_t>(delivery->retry_count)});
    }
    down.pop(*frame);
    down.release();
  }
  if (!request.registration) {
    if (input.below(8) != 7) return channel.write(input, layout::kSend, draw_message(input));
    return channel.write(input, layout::kAwait, bytes_of(input.near(input.below(8))));
  }
  if (attempts.empty()) return channel.write(input, input.below(12), input.text());
  const layout::Attempt attempt = attempts[input.below(attempts.size())];
  if (input.below(4) != 3) channel.write(input, layout::kStart, bytes_of(attempt));
  if (input.below(4) == 3) return;
  channel.write(input, layout::kHandBack + input.below(7),
                bytes_of(layout::TimedAttempt{attempt, static_cast<std::int64_t>(input.near(0))}));
}

KernelRig::KernelRig() {
  disk_.faults().delay = 0;
  start();
  add_client({});
  for (const char* name : {"one", "two"}) {
    add_client({.registration = Registration{.group = "g",
                                             .instance = name,
                                             .wants_dead_letters = true,
                                             .heartbeat_interval = 1s,
                                             .limits = {.concurrency = 2}}});
  }
}

void KernelRig::start() {
  config::Settings settings;
  settings.segment_bytes = 32 << 10;
  settings.keep_segments = 1;
  settings.max_payload_bytes = kMaxPayloadBytes;
  settings.groups = {{"g", {"e.>"}, {.max_retry = 1, .backoff = 1ms}}};
  kernel_.emplace(settings, disk_, static_cast<core::Observer&>(*this), [](ChannelId) { return true; }, now_);
}

void KernelRig::add_client(const control::Attach& request) {
  if (clients_.size() < 8) attach(clients_.emplace_back(clients_.size() + 1, request));
}

void KernelRig::resume(WildClient& client, std::uint64_t up_position) {
  if (client.is_attached) return;
  client.request.resume = {client.id, kMaxPayloadBytes, up_position};
  attach(client);
}

void KernelRig::attach(WildClient& client) {
  client.is_attached = accepts([&] {
    kernel_->attach({client.id, client.channel.base(), client.channel.shape, client}, client.request);
  });
}

void KernelRig::hang_up(WildClient& client) {
  if (client.is_attached) kernel_->hang_up(client.id);
}

void KernelRig::ask(const control::Request& request) {
  accepts([&] {
    supervisor::Answer answer = kernel_->answer(request);
    control::encode(answer.reply);
    kernel_->is_complete(answer);
  });
}

void KernelRig::settle(Duration time) {
  now_ = {now_.steady + time, now_.wall + time};
  for (const WildClient& client : clients_) kernel_->activate(client.id);
  for (int turns = 0;; ++turns) {
    invariant(turns < 5000, "the kernel comes to rest whatever a client writes");
    now_.steady += 1ns;
    kernel_->set_time(now_);
    if (!kernel_->take_turn() && kernel_->may_sleep() && !disk_.has_pending()) return;
  }
}

std::vector<std::pair<std::uint64_t, std::uint64_t>> KernelRig::backlogs() {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> sizes;
  const supervisor::Answer answer = kernel_->answer(control::GetSnapshot{});
  for (const GroupSnapshot& group : std::get<Snapshot>(answer.reply).groups) {
    invariant(group.in_flight < layout::kMaxTickets, "no count of deliveries has gone below zero");
    if (!group.temporary && group.backlog + group.dead_letters != 0)
      sizes.emplace_back(group.backlog, group.dead_letters);
  }
  return sizes;
}

void KernelRig::restart() {
  settle();
  const auto before = backlogs();
  kernel_.reset();
  disk_.crash_process();
  for (WildClient& client : clients_) client.is_attached = false;
  start();
  invariant(backlogs() == before, "a restart recovers every backlog");
}

}  // namespace tuowei2::fuzz
