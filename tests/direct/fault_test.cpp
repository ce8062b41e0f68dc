#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <random>

#include "control/connection.hpp"
#include "lane.hpp"
#include "os/mapping.hpp"
#include "os/socket.hpp"
#include "support/soak.hpp"
#include "support/usage.hpp"

namespace tuowei2::direct_tests {
namespace {

/// A publisher or subscriber without the library, which can write what it likes in its own memory.
struct HandPlayed {
  HandPlayed(const support::Supervisor& supervisor, const control::DirectAttach& request)
      : connection{config::Settings{.registry_address = supervisor.address()}},
        memfd{os::make_sealed_memory("hand-played", request.end.memory_bytes())},
        memory{memfd.get(), request.end.memory_bytes(), os::Access::kReadWrite} {
    const os::Descriptor pidfd = os::open_own_pidfd();
    pair = control::Connection::expect<control::DirectIntroduction>(
               connection.ask(request, std::array{pidfd.get(), memfd.get()}, os::steady_now() + kPatience))
               .pair;
    peer = connection.take_descriptors();
  }

  control::Connection connection;
  os::Descriptor memfd;
  os::Mapping memory;
  std::uint64_t pair;
  std::vector<os::Descriptor> peer;  // Its socket, pidfd and memfd.
};

const control::DirectAttach kHandSubscriber{1, {.id = 1, .name = "hand"}, {"md.a"}};
const control::DirectAttach kHandPublisher{
    1, {.id = 2, .name = "hand", .event = "md.h", .ring_bytes = kSmallRing}};

void expect_unwritable(int memfd) {
  const os::Descriptor reopened{open(("/proc/self/fd/" + std::to_string(memfd)).c_str(), O_RDWR)};
  for (const int descriptor : {memfd, reopened.get()}) {
    EXPECT_EQ(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0), MAP_FAILED);
    EXPECT_EQ(pwrite(descriptor, "x", 1, 0), -1);
    EXPECT_EQ(ftruncate(descriptor, 0), -1);
    EXPECT_EQ(fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096), -1);
  }
  const os::Mapping mapping{memfd, 4096, os::Access::kReadOnly};
  EXPECT_EQ(mprotect(mapping.data(), 4096, PROT_READ | PROT_WRITE), -1);
}

TEST_F(Direct, neither_side_can_write_the_other_s_memory) {
  const DirectPublisher feed = publish(0);
  const DirectPoller poller = client_.subscribe_direct({.events = {"md.h"}});
  expect_unwritable(HandPlayed{supervisor_, kHandSubscriber}.peer.at(2).get());
  expect_unwritable(HandPlayed{supervisor_, kHandPublisher}.peer.at(2).get());
}

TEST_F(Direct, a_subscriber_with_a_damaged_cursor_is_dropped_alone) {
  Listener good{client_, {.events = {"md.a"}}};
  DirectPublisher feed = publish(1);
  const HandPlayed hand{supervisor_, kHandSubscriber};
  auto& desk = *reinterpret_cast<layout::DirectDesk*>(hand.memory.data());
  desk.entries.back() = {.pair = hand.pair, .released_bytes = std::uint64_t{1} << 60};
  desk.entries_used = ~0U;
  ASSERT_TRUE(feed.wait_for_subscribers(2, kPatience));
  feed.send("x");
  wait_for_client_log(R"(dropped direct subscriber "hand")");
  wait_until("it is gone", [&] { return feed.subscribers() == 1; });
  EXPECT_THAT(good.hear(2), ElementsAre("md.a joined", "md.a#1=x"));
}

TEST_F(Direct, a_publisher_with_a_damaged_ring_is_dropped_alone) {
  const std::array<layout::FrameHeader, 4> damage{{{~0U, 1}, {kSmallRing / 2 + 9, 1}, {7, 1}, {16, 2}}};
  control::DirectAttach request = kHandPublisher;
  for (const DirectMode mode : {DirectMode::kBlock, DirectMode::kSkip}) {
    Listener listener{client_, {.events = {"md.*"}, .mode = mode}};
    DirectPublisher good = publish(1);
    listener.hear(1);
    wait_until("it is the only one", [&] { return supervisor_.snapshot().direct_subscribers.size() == 1; });
    for (const layout::FrameHeader header : damage) {
      ++request.end.id;
      const HandPlayed hand{supervisor_, request};
      auto& ring = *reinterpret_cast<layout::DirectRingHeader*>(hand.memory.data());
      std::memcpy(hand.memory.data() + layout::kDirectDataOffset, &header, sizeof header);
      ring.entries[0] = {.pair = hand.pair, .start_sequence = 1};
      ring.entries_used = 1;
      EXPECT_THAT(listener.hear(2), ElementsAre("md.h joined", "md.h damaged"));
    }
    good.send("x");
    EXPECT_THAT(listener.hear(1), ElementsAre("md.a#1=x"));
  }
  wait_for_client_log("whose ring is damaged");
}

TEST_F(Direct, a_malformed_request_is_refused) {
  control::DirectAttach request = kHandPublisher;
  request.end.ring_bytes += 8;
  EXPECT_THAT(failure_of([&] { HandPlayed{supervisor_, request}; }),
              fails_with(TUOWEI2_DAMAGED, "power of two"));
  EXPECT_THAT(failure_of([&] { supervisor_.ask(kHandPublisher); }), fails_with(TUOWEI2_DAMAGED, "malformed"));
  const DirectPublisher feed = publish(0);
  request = kHandPublisher;
  request.end.id = feed.id();
  EXPECT_THAT(failure_of([&] { HandPlayed{supervisor_, request}; }),
              fails_with(TUOWEI2_NAME_IN_USE, "in use"));
}

TEST_F(Direct, a_killed_subscriber_frees_a_waiting_publisher_with_no_supervisor) {
  Child idler = fork_idler();
  DirectPublisher feed = publish(1);
  supervisor_.kill();
  EXPECT_THAT(fill(feed).message(), HasSubstr("\"idler\""));
  const std::jthread killer{[&] { idler.signal(SIGKILL); }};
  feed.send(std::string(kSmallRing / 2, '.'));
  EXPECT_EQ(feed.subscribers(), 0);
}

TEST_F(Direct, a_death_is_noticed_although_another_process_holds_the_socket) {
  // Its descriptors stay open in a child that the library's fork handler never saw, until `release` closes.
  auto [held, release] = os::make_socket_pair();
  Child subscriber = fork_client([&, &held = held, &release = release](Client& client) {
    release = {};
    DirectPoller poller = client.subscribe_direct({.events = {"md.a"}});
    while (poller.poll([](const DirectMessage&) {}, 1, 1s) == 0) {
    }
    if (_Fork() == 0) _exit(os::wait_readable(held.get(), os::steady_now() + 2 * kPatience) ? 0 : 1);
    raise(SIGKILL);
  });
  DirectPublisher feed = publish(1);
  supervisor_.kill();
  feed.send("x");
  EXPECT_EQ(subscriber.wait(), 128 + SIGKILL);
  wait_until("it is gone", [&] { return feed.subscribers() == 0; });
}

TEST_F(Direct, a_publisher_killed_in_mid_write_leaves_only_whole_messages) {
  std::mt19937 random{3};
  for (int round = 0; round < 10; ++round) {
    Child publisher = fork_client([](Client& client) {
      DirectPublisher feed = client.publish_direct({.event = "md.a"});
      if (!feed.wait_for_subscribers(1, kPatience)) return;
      for (std::uint64_t sequence = 1; sequence < 10'000'000; ++sequence) feed.send(payload_for(sequence));
    });
    Auditor auditor{client_, DirectMode::kBlock};
    const std::uint64_t enough = 1 + random() % 5000;
    wait_until("it has sent enough", [&] { return auditor.poll(10ms) != 0 && auditor.read >= enough; });
    publisher.stop();
    const std::uint64_t committed = supervisor_.snapshot().direct_publishers.at(0).sent;
    publisher.kill();
    auditor.read_to_end();
    EXPECT_EQ(auditor.last_change, TUOWEI2_DIRECT_DIED);
    EXPECT_GE(auditor.read, committed);
    EXPECT_EQ(auditor.faults + auditor.missed, 0);
    wait_until("it is gone", [&] { return supervisor_.snapshot().direct_publishers.empty(); });
  }
}

TEST_F(Direct, streams_outlive_the_supervisor_and_are_found_again) {
  Listener old{client_, {.events = {"md.*"}}};
  DirectPublisher feed = publish(1);
  EXPECT_THAT(old.hear(1), ElementsAre("md.a joined"));
  supervisor_.kill();
  feed.send("down");
  EXPECT_THAT(old.hear(1), ElementsAre("md.a#1=down"));
  Listener early{client_, {.events = {"md.a"}}};
  supervisor_.start();
  ASSERT_TRUE(feed.wait_for_subscribers(2, kPatience));
  wait_until("all are back", [&] { return supervisor_.snapshot().direct_subscribers.size() == 2; });
  Listener late{client_, {.events = {"md.a"}}};
  feed.send("up");
  EXPECT_EQ(feed.subscribers(), 3);
  EXPECT_THAT(old.hear(1), ElementsAre("md.a#2=up"));
  for (Listener* each : {&early, &late}) EXPECT_THAT(each->hear(2), ElementsAre("md.a joined", "md.a#2=up"));
  publish(1, "md.b").send("new");
  EXPECT_THAT(old.hear(3), ElementsAre("md.b joined", "md.b#1=new", "md.b left"));
}

TEST_F(Direct, a_stopped_subscriber_keeps_its_place_also_with_the_supervisor_stopped) {
  Child subscriber = fork_client([](Client& client) {
    Auditor auditor{client, DirectMode::kBlock};
    auditor.read_to_end();
    if (auditor.read != 2000 || auditor.faults != 0) throw Error{TUOWEI2_DAMAGED, "messages were lost"};
  });
  DirectPublisher feed = publish(1);
  subscriber.stop();
  supervisor_.process().stop();
  EXPECT_EQ(fill(feed).code(), TUOWEI2_FULL);
  EXPECT_THAT(failure_of([&] { feed.send(std::string(1000, '.'), 50ms); }),
              fails_with(TUOWEI2_NOT_SENT, "full"));
  supervisor_.process().signal(SIGCONT);
  subscriber.signal(SIGCONT);
  for (std::uint64_t sequence = feed.sent() + 1; sequence <= 2000; ++sequence)
    feed.send(payload_for(sequence));
  feed.close();
  subscriber.wait_for_success();
}

TEST_F(Direct, a_forked_child_gets_errors_and_harms_nothing) {
  Listener listener{client_, {.events = {"md.a"}}};
  DirectPublisher feed = publish(1);
  feed.send("before");
  std::ranges::fill(feed.claim(2), std::byte{'c'});
  wait_until("all is quiet", [&] { return supervisor_.snapshot().direct_publishers.size() == 1; });
  const pid_t child = fork();
  if (child == 0) {
    const auto refused = [](const std::function<void()>& use) { return failure_of(use).starts_with("13: "); };
    const bool all = refused([&] { feed.commit(2); }) && refused([&] { feed.send("child"); }) &&
                     refused([&] { listener.hear(1); });
    feed.close();
    listener.poller.close();
    _exit(all ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  feed.commit();
  EXPECT_THAT(listener.hear(3), ElementsAre("md.a joined", "md.a#1=before", "md.a#2=cc"));
}

TEST_F(Direct, coming_and_going_leaks_nothing_in_the_supervisor_or_the_peers) {
  const int visits = support::is_soak() ? 10'000 : 200;
  const DirectSubscription resident =
      client_.subscribe_direct({.events = {"md.b"}}, [](const DirectMessage&) {});
  DirectPublisher feed = publish(0);
  const pid_t supervisor = supervisor_.process().pid();
  const auto usage = [&] {
    return std::array{support::descriptor_count(getpid()), support::memfd_mapping_count(getpid()),
                      support::descriptor_count(supervisor), support::memfd_mapping_count(supervisor)};
  };
  const auto before = usage();
  for (int visit = 0; visit < visits; ++visit) {
    const DirectPoller visitor = client_.subscribe_direct({.events = {"md.a"}, .name = "same"});
    publish(1, "md.b").send("x");
    feed.send("y");
  }
  wait_until("all is given back", [&] {
    feed.send("z");
    return std::ranges::equal(usage(), before, std::less_equal{});
  });
}

TEST_F(Direct, clients_that_are_killed_leave_nothing_in_the_supervisor_or_the_peers) {
  Child resident = fork_client([](Client& client) {
    const DirectSubscription ear = client.subscribe_direct({.events = {"md.b"}}, [](const DirectMessage&) {});
    const DirectPublisher feed = client.publish_direct({.event = "md.a", .ring_bytes = kSmallRing});
    stand_by();
  });
  const auto only_the_resident_is_there = [&] {
    const Snapshot state = supervisor_.snapshot();
    return state.direct_publishers.size() == 1 && state.direct_subscribers.size() == 1;
  };
  const auto live_and_die = [&](int lives) {
    for (int life = 0; life < lives; ++life) {
      Child mayfly = fork_client([](Client& client) {
        const DirectPoller ear = client.subscribe_direct({.events = {"md.a"}, .name = "same"});
        DirectPublisher feed = client.publish_direct({.event = "md.b", .ring_bytes = kSmallRing});
        if (!feed.wait_for_subscribers(1, kPatience)) return;
        feed.send("x");
        raise(SIGKILL);
      });
      ASSERT_EQ(mayfly.wait(), 128 + SIGKILL) << mayfly.err();
    }
    wait_until("all have gone", only_the_resident_is_there);
  };
  const auto usage = [&] {
    const pid_t supervisor = supervisor_.process().pid();
    return std::array{support::descriptor_count(resident.pid()), support::memfd_mapping_count(resident.pid()),
                      support::descriptor_count(supervisor), support::memfd_mapping_count(supervisor)};
  };
  wait_until("the resident is there", only_the_resident_is_there);
  live_and_die(1);
  const auto before = usage();
  live_and_die(support::is_soak() ? 10'000 : 50);
  wait_until("all is given back", [&] { return std::ranges::equal(usage(), before, std::less_equal{}); });
}

}  // namespace
}  // namespace tuowei2::direct_tests
