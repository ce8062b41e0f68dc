#include <csignal>

#include "cli/direct.hpp"
#include "cli/message_json.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/receiver.hpp"
#include "model/names.hpp"
#include "os/descriptor.hpp"
#include "tuowei2/stopping.hpp"

namespace tuowei2::cli {
namespace {

void note_change(const DirectNotice& notice) {
  constexpr std::array kVerbs{"joined", "left", "died", "has a damaged ring"};
  note(
      fmt::format("publisher {} of {} {}{}", notice.publisher.name(), notice.publisher.event(),
                  kVerbs.at(notice.change - TUOWEI2_DIRECT_JOINED),
                  notice.missed == 0 ? "" : ", and we missed its last " + counted(notice.missed, "message")));
}

void append_direct_line(std::string& lines, const DirectMessage& message) {
  JsonWriter json{lines};
  json.object([&] {
    json.field("event", message.event());
    json.field("publisher", message.publisher().name());
    json.field("publisherId", message.publisher().id());
    json.field("sequence", message.sequence());
    json.field("missed", message.missed());
    write_payload(json, "payload", message.payload());
  });
  lines += '\n';
}

}  // namespace

void tail_direct(const Arguments& given, const std::vector<std::string>& patterns) {
  constexpr std::uint64_t kBatch = 1024;
  given.exclude("--direct", {"--from"});
  const auto idle_exit = given.parsed("--idle-exit", config::parse_duration, std::chrono::milliseconds{1});
  std::uint64_t left =
      given.parsed("--count", config::parse_count, 1U, kMaxMessageId).value_or(kMaxMessageId);
  const std::string address = config::load(given.config_sources()).registry_address;
  catch_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);

  // Looking on must not slow a publisher down, unless the user says so.
  DirectPoller poller = make_client(given).subscribe_direct(
      {.events = patterns,
       .mode = given.has("--block") ? DirectMode::kBlock : DirectMode::kSkip,
       .on_notice = note_change});
  if (!wait_for_supervisor(address, idle_exit, [&](Duration time) { return poller.wait_attached(time); }))
    return;
  note("listening for " + joined(patterns) + " on the direct lane");

  std::string lines;
  for (Instant active = os::steady_now(); left != 0 && !stop_requested() && !output_is_closed(0);
       lines.clear()) {
    left -= poller.poll([&](const DirectMessage& message) { append_direct_line(lines, message); },
                        std::min(left, kBatch), kStopSlice);
    if (errno = write_output(lines); errno == EPIPE) return;  // The reader has had enough.
    if (errno != 0) os::throw_errno("write the output");
    if (!lines.empty()) {
      active = os::steady_now();
    } else if (idle_exit && os::steady_now() - active >= *idle_exit) {
      if (!poller.wait_attached({})) throw_no_supervisor(address);
      return;
    }
  }
}

}  // namespace tuowei2::cli
