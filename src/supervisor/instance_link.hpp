#pragma once

#include "core/core.hpp"
#include "supervisor/link.hpp"

namespace tuowei2::supervisor {

/// Turns the core's effects into frames for one instance, and its frames into calls on its group.
class InstanceLink final : public Link, private core::InstancePort {
 public:
  /// Frames before `resume_position` concern an earlier supervisor's deliveries. Throws Error to refuse.
  InstanceLink(const ChannelSetup& setup, std::vector<Link*>& active, core::Core& core,
               Registration registration, std::optional<std::uint64_t> resume_position);

  bool take_in() override;
  void retire() override;

  bool created_group() const { return created_group_; }
  const std::vector<std::string>& patterns() const { return instance_->registration.patterns; }

 private:
  std::byte* claim_delivery(std::size_t body_bytes) override { return claim(layout::kDeliver, body_bytes); }
  bool can_carry(MessageView message) const override;
  bool announce_dead_letter(MessageView message, std::uint32_t attempts, std::string_view reason) override;
  std::uint32_t revoke() override;
  void set_concurrency(std::uint32_t concurrency) override;
  void mark_superseded(std::uint16_t ticket, std::uint32_t serial) override;
  void mark_evicted() override;
  std::uint32_t heartbeats() const override;
  void dismiss(std::uint32_t code, std::string reason) override;

  bool is_pending() const override {
    return Link::is_pending() || (instance_ != nullptr && instance_->recalling);
  }
  void finish_writing() override { staging_.flush(); }
  std::byte* claim(layout::InstanceFrame kind, std::size_t body_bytes);
  void resume(std::uint64_t position);
  [[nodiscard]] bool read(const layout::Frame& frame);

  core::Group* group_ = nullptr;
  core::Instance* instance_ = nullptr;  // Null once dismissed.
  bool created_group_ = false;

  std::optional<std::uint64_t> full_at_;  // What the client had released when a frame last did not fit.
  layout::Staging staging_{down_, room_};
};

}  // namespace tuowei2::supervisor
