#include <fmt/core.h>
#include <unistd.h>

#include "cli/direct.hpp"
#include "cli/options.hpp"
#include "cli/receiver.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

/// The limits are this instance's, and the policies its group's.
SubscribeOptions subscribe_options(const GroupSettings& settings) {
  SubscribeOptions options{.concurrency = settings.limits.concurrency,
                           .rate = settings.limits.rate,
                           .burst = settings.limits.burst,
                           .ack_timeout = settings.ack_timeout,
                           .max_retry = settings.max_retry,
                           .backoff = settings.backoff,
                           .on_dead = settings.on_dead,
                           .max_backlog_bytes = settings.max_backlog_bytes,
                           .overflow = settings.overflow,
                           .max_waiting_keys = settings.max_waiting_keys};
  if (settings.max_retry == kUnlimited) options.max_retry = TUOWEI2_UNLIMITED;
  return options;
}

void run_consume(const Arguments& given) {
  const GroupSettings settings = read_group_keys(given);
  tools::blaming("--concurrency", [&] { check_instance_limits(settings.limits); });
  SubscribeOptions options = subscribe_options(settings);
  options.group = given.text("--group");
  options.instance = given.text("--instance");
  options.events = read_patterns(given, "--event");
  options.weight = given.parsed("--weight", config::parse_count, 1U, kMaxWeight);
  options.keep_patterns = true;
  if (options.instance.empty()) options.instance = config::load(given.config_sources()).instance_name;
  if (options.group.empty() && group_of_instance(options.instance).empty())
    throw UsageError{"--group is required, unless the instance's name ends in -<digits>"};
  Receiver{given, std::move(options)}.run();
}

void run_tail(const Arguments& given) {
  std::vector<std::string> patterns = read_patterns(given, "--event");
  if (patterns.empty()) patterns = {">"};
  if (given.has("--direct")) return tail_direct(given, patterns);
  if (given.has("--block")) throw UsageError{"--block needs --direct"};
  const std::string name = fmt::format("tail-{}-{:08x}", getpid(), os::random_word() >> 32);
  // No ack window: a pager may keep us waiting for as long as it likes.
  Receiver{
      given,
      {.group = name, .events = patterns, .instance = name, .ack_timeout = kNoAckTimeout, .temporary = true}}
      .run();
}

std::vector<Option> with_stop_options(std::vector<Option> options) {
  options.push_back({"--count", "N", "Stop after exactly N deliveries"});
  options.push_back({"--idle-exit", "DURATION", "Stop once nothing has come for this long, such as 2s"});
  return options;
}

}  // namespace

Command consume_command() {
  std::vector<Option> options = with_stop_options(
      {{"--group", "GROUP", "The durable group to join or create (required)"},
       {"--event", "PATTERN", "Needed for a new group; default: those of the existing one", Times::kAny},
       {"--exec", "COMMAND",
        "Run sh -c COMMAND with each payload as its input: exit 0 acks, 65 is fatal, others retry"},
       from_option("Where a new group starts"),
       {"--instance", "NAME", "This instance's name; default: instance-name, or a unique one"},
       {"--weight", "N", "This instance's share of the group's messages (default 1)"}});
  for (Option& option : group_key_options()) options.push_back(std::move(option));
  return {
      .name = "consume",
      .summary = "Handle a group's messages: print each as a line of JSON, then ack it",
      .example = "tuowei2-cli consume --group inventory --event 'order.*' --exec ./deduct.sh --concurrency 8",
      .options = options,
      .run = run_consume};
}

Command tail_command() {
  return {.name = "tail",
          .summary = "Watch messages as lines of JSON, taking none from any group",
          .example = "tuowei2-cli tail --event 'order.>' --from earliest --idle-exit 1s",
          .options =
              with_stop_options({{"--event", "PATTERN", "The events to show (default: all)", Times::kAny},
                                 from_option("Where to start"),
                                 {"--direct", "", "Watch the direct lane, skipping what we are too slow for"},
                                 {"--block", "", "With --direct: skip nothing, and make publishers wait"}}),
          .run = run_tail};
}

}  // namespace tuowei2::cli
