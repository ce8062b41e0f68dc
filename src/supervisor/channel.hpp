#pragma once

#include <functional>

#include "control/attach.hpp"
#include "os/foreign_descriptor.hpp"
#include "os/mapping.hpp"
#include "supervisor/link.hpp"

namespace tuowei2::supervisor {

/// Owns a channel's memory and descriptors.
class Channel final : public Peer {
 public:
  /// Makes a channel, or checks the one that the client brings. Throws Error to refuse.
  Channel(const control::Attach& request, std::vector<os::ForeignDescriptor> descriptors,
          std::uint64_t max_payload_bytes, std::function<void()> on_closed);

  ChannelSetup setup() { return {id_, mapping_.data(), shape_, *this}; }
  ChannelId id() const { return id_; }
  std::uint64_t client() const { return client_; }
  std::size_t ring_bytes() const { return shape_.ring_bytes(); }

  /// `group/instance`, or empty for a sender.
  const std::string& member() const { return member_; }
  /// The sends in its outbox. Past the first few, an estimate from their sizes.
  std::uint64_t waiting_sends() const;

  int memory() const { return memory_.get(); }
  /// Readable once the client's process has died.
  int process() const { return process_.get(); }
  /// The eventfd that the client writes to.
  int signal() const { return signal_.get(); }

  /// Set once the kernel has finished with it. A code of 0 is an ordinary end.
  const std::optional<control::Refusal>& ending() const { return ending_; }

 private:
  void wake(std::uint32_t waiting) override;
  void discard(std::span<std::byte> idle_pages) override { os::discard_pages(idle_pages); }
  void closed(std::uint32_t code, const std::string& reason) override {
    ending_ = {code, reason};
    on_closed_();
  }

  ChannelId id_;
  std::uint64_t client_;
  std::string member_;
  layout::ChannelShape shape_;
  std::function<void()> on_closed_;
  os::ForeignDescriptor process_;
  os::ForeignDescriptor doorbell_;
  os::ForeignDescriptor memory_;
  os::Descriptor signal_ = os::make_event();
  os::Mapping mapping_;
  std::optional<control::Refusal> ending_;
};

}  // namespace tuowei2::supervisor
