#include "client/direct/peers.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "client/bell.hpp"
#include "client/registration.hpp"
#include "control/connection.hpp"
#include "model/names.hpp"
#include "os/socket.hpp"

namespace tuowei2::client::direct {
namespace {

os::Mapping map_end(int memfd, const control::DirectEnd& end, os::Access access) {
  return os::map_sealed_memory(memfd, end.memory_bytes(), access, end.publishes() ? end.ring_bytes : 0);
}

}  // namespace

Peer::Peer(const control::DirectIntroduction& introduction, std::vector<os::Descriptor>& descriptors)
    : pair{introduction.pair},
      end{introduction.peer},
      socket{std::move(descriptors[0])},
      process{std::move(descriptors[1])},
      memory{map_end(descriptors[2].get(), end, os::Access::kReadOnly)} {}

void Peer::ring() const { os::ring_doorbell(socket.get()); }
void Peer::hang_up() const { ::shutdown(socket.get(), SHUT_RDWR); }

OwnMemory::OwnMemory(const control::DirectEnd& end)
    : memfd{os::make_fixed_memory(end.publishes() ? "tuowei2-direct-ring" : "tuowei2-direct-desk",
                                  end.memory_bytes())},
      mapping{map_end(memfd.get(), end, os::Access::kReadWrite)} {
  os::seal_against_new_writers(memfd.get());
}

control::DirectEnd make_end(std::string_view name, const config::Settings& settings) {
  if (name.empty()) name = settings.instance_name;
  return {.id = 1 + os::random_word() % (control::kDirectIdLimit - 1),
          .name = name.empty() ? unique_instance_name() : std::string{name}};
}

Peers::Peers(const Context& context, Owner& owner, Sleeper& sleeper, control::DirectAttach request, int memfd)
    : Tether{context, request.end.publishes() ? Start::kWhileAwaited : Start::kInBackground},
      owner_{owner},
      sleeper_{sleeper},
      request_{std::move(request)},
      memfd_{memfd} {
  departures_.add(kick_descriptor(), os::Poller::Watch::kReadable, 0);
}

void Peers::send_attach(control::Connection& connection) {
  const PrivateDescriptor pidfd{os::open_own_pidfd()};
  connection.send(request_, std::array{pidfd.get(), memfd_}, deadline_after(context_.settings.send_timeout));
}

void Peers::receive_answer(control::Connection& connection) {
  while (!receive_one(connection) && wait_to_receive(connection)) {
  }
  request_.resuming = true;
}

void Peers::watch(control::Connection& connection) {
  while (wait_to_receive(connection)) receive_one(connection);
}

bool Peers::receive_one(control::Connection& connection) {
  control::Reply reply = connection.receive(deadline_after(context_.settings.send_timeout));
  if (std::holds_alternative<control::DirectAttached>(reply)) return true;
  if (const auto* warning = std::get_if<control::DirectWarning>(&reply)) {
    context_.log(TUOWEI2_LOG_WARN, printable(warning->text));
  } else {
    meet(control::Connection::expect<control::DirectIntroduction>(std::move(reply)),
         connection.take_descriptors());
  }
  return false;
}

void Peers::meet(const control::DirectIntroduction& introduction, std::vector<os::Descriptor> descriptors) {
  control::check(introduction.peer);
  if (descriptors.size() != 3 || introduction.pair == 0 ||
      introduction.peer.publishes() == request_.end.publishes()) {
    throw Error{TUOWEI2_DAMAGED, "the supervisor's introduction is malformed"};
  }
  on_interrupted();  // An earlier pair with this peer may have just ended.
  if (by_id_.contains(introduction.peer.id)) return;
  std::shared_ptr<Peer> peer;
  try {
    peer = std::make_shared<Peer>(introduction, descriptors);
    departures_.add(peer->socket.get(), os::Poller::Watch::kHangUp, peer->end.id);
    departures_.add(peer->process.get(), os::Poller::Watch::kReadable, peer->end.id);
    sleeper_.listen_to(peer->socket.get());
    owner_.on_met(peer);
    by_id_.emplace(peer->end.id, peer);
    sleeper_.nudge();
  } catch (const Error& failure) {
    if (peer) stop_watching(*peer);
    context_.log(TUOWEI2_LOG_ERROR, fmt::format("{} cannot join {}: {}", describe(),
                                                control::describe(introduction.peer), failure.what()));
  }
}

void Peers::stop_watching(const Peer& peer) {
  departures_.remove(peer.socket.get());
  departures_.remove(peer.process.get());
  sleeper_.stop_listening_to(peer.socket.get());
  peer.hang_up();
}

void Peers::on_interrupted() {
  for (const std::uint64_t id : departures_.poll()) {
    const auto entry = by_id_.extract(id);
    if (!entry) continue;
    Peer& peer = *entry.mapped();
    stop_watching(peer);
    peer.gone = true;
    owner_.on_gone(peer);
    sleeper_.nudge();
  }
}

void Peers::on_refused(const Error& refusal) {
  if (holds_work()) {
    context_.log(TUOWEI2_LOG_ERROR, fmt::format("{} will meet no new peers: {}", describe(), refusal.what()));
  }
  owner_.on_refused(refusal);
  sleeper_.nudge();
}

void Peers::on_finished() {
  while (!stopping()) sleep(-1, kNever);
  // A child that was made without fork()'s handlers may hold these sockets too.
  for (const auto& [id, peer] : by_id_) peer->hang_up();
}

}  // namespace tuowei2::client::direct
