// What the seeds really exercised. A fault that never strikes tests nothing.
#pragma once

#include <map>
#include <string_view>

namespace tuowei2::sim {

/// By the names in kExercises.
using Tally = std::map<std::string_view, std::uint64_t>;

/// Each must happen in any run of a thousand seeds.
inline constexpr std::string_view kExercises[] = {
    "sends at accepted",
    "sends at stored",
    "sends at durable",
    "sends at handled",
    "sends spilled",
    "sends answered as duplicates",
    "sends that met a full outbox",
    "sends that were blocked",
    "sends that timed out",
    "flushes",
    "replies",
    "handlers that acked",
    "handlers that retried",
    "handlers that were fatal",
    "handlers that extended",
    "handlers that timed out",
    "handlers superseded",
    "handlers that ran alone",
    "handlers that killed their process",
    "starts handed back",
    "dead letters",
    "dead-letter callbacks",
    "messages dropped",
    "messages unrouted",
    "messages that waited for a pattern",
    "instances joined",
    "instances left",
    "instances refused or dismissed",
    "instances killed",
    "instances stopped",
    "instances evicted",
    "senders killed",
    "channels resumed",
    "crashes between turns",
    "crashes inside a turn",
    "crashes before a release",
    "crashes before an attach was answered",
    "crashes at a disk step",
    "crashes in recovery",
    "clean restarts",
    "supervisor stalls",
    "power cuts",
    "disks filled",
    "disks stalled",
    "disks failing",
    "journals that dropped segments",
    "client steps inside a turn",
    "sleeps",
    "sleeps probed for work",
    "pauses",
    "limits set",
    "redrives",
    "purges",
    "seeks",
    "pattern changes",
    "groups created or deleted",
};

}  // namespace tuowei2::sim
