// Keeps a direct publisher or subscriber attached, meets the peers that the supervisor introduces, and
// notices by itself when they go.
#pragma once

#include <map>

#include "client/direct/sleeper.hpp"
#include "client/tether.hpp"
#include "control/direct.hpp"
#include "os/mapping.hpp"

namespace tuowei2::client::direct {

struct Peer {
  Peer(const control::DirectIntroduction& introduction, std::vector<os::Descriptor>& descriptors);

  void ring() const;
  /// Ends the pair. Both sides then see the other go.
  void hang_up() const;

  const std::uint64_t pair;
  const control::DirectEnd end;
  const PrivateDescriptor socket;
  const PrivateDescriptor process;
  const os::Mapping memory;  // Read-only, and at the mercy of its writer.
  std::atomic<bool> gone = false;
};

/// Our own ring or desk, which no other mapping can ever write.
struct OwnMemory {
  explicit OwnMemory(const control::DirectEnd& end);

  const PrivateDescriptor memfd;
  const os::Mapping mapping;
};

/// A new one, named `name` unless that is empty.
control::DirectEnd make_end(std::string_view name, const config::Settings& settings);

/// Takes a free entry of our ring's or desk's table. Fill it, then store its `pair`.
template <class Table>
auto& take_entry(Table& table) {
  if (auto* entry = layout::find_entry(table, 0)) return *entry;
  if (table.entries_used == layout::kMaxDirectPeers) {
    throw Error{TUOWEI2_LIMIT,
                "it has " + std::to_string(layout::kMaxDirectPeers) + " peers, which is the limit"};
  }
  layout::shared(table.entries_used).store(table.entries_used + 1, std::memory_order_release);
  return table.entries[table.entries_used - 1];
}

class Peers final : public Tether {
 public:
  /// Called on the tether's thread, and never after stop(). The sleeper is nudged after each.
  class Owner {
   public:
    /// May throw Error, to turn the peer away.
    virtual void on_met(const std::shared_ptr<Peer>& peer) = 0;
    virtual void on_gone(const Peer& peer) = 0;
    /// For good. The peers that it has stay.
    virtual void on_refused(const Error& refusal) = 0;

   protected:
    ~Owner() = default;
  };

  Peers(const Context& context, Owner& owner, Sleeper& sleeper, control::DirectAttach request, int memfd);
  ~Peers() { stop(); }

  std::string describe() const override { return control::describe(request_.end); }

 private:
  void send_attach(control::Connection& connection) override;
  void receive_answer(control::Connection& connection) override;
  void watch(control::Connection& connection) override;
  void on_hang_up() override {}
  void on_refused(const Error& refusal) override;
  void on_finished() override;
  bool holds_work() const override { return request_.resuming; }
  int interruptions() const override { return departures_.descriptor(); }
  void on_interrupted() override;

  /// True if it was DirectAttached.
  bool receive_one(control::Connection& connection);
  void meet(const control::DirectIntroduction& introduction, std::vector<os::Descriptor> descriptors);
  void stop_watching(const Peer& peer);

  Owner& owner_;
  Sleeper& sleeper_;
  control::DirectAttach request_;
  int memfd_;
  os::Poller departures_;  // Tagged with the peer's id. The kick has 0.
  std::map<std::uint64_t, std::shared_ptr<Peer>> by_id_;
};

}  // namespace tuowei2::client::direct
