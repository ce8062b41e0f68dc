// Publishing on the direct lane.
#pragma once

#include <cstring>
#include <utility>

#include "shm_layout/direct_ring.hpp"
#include "tuowei2/basics.hpp"
#include "tuowei2/direct.h"

namespace tuowei2 {

struct DirectPublishOptions {
  std::string event{};
  std::string name{};  ///< What subscribers and tools call it. Empty: instance-name, or a unique one.
  /// Up to 1 GB, and rounded up to a power of two from 64 KB. Default 4 MB. A message may take half of it.
  std::optional<std::uint64_t> ring_bytes{};
};

/// Writes one event into one ring, which all its subscribers read. For one thread at a time. It carries on
/// while the supervisor is away, and may outlive its Client.
class [[nodiscard]] DirectPublisher {
 public:
  using Timeout = std::optional<std::chrono::nanoseconds>;

  DirectPublisher() = default;
  DirectPublisher(tuowei2_client* client, const DirectPublishOptions& options) {
    if (options.ring_bytes == 0) throw Error{TUOWEI2_INVALID, "the ring size must be above 0"};
    const tuowei2_direct_publish_options given{sizeof given, detail::to_c(options.event),
                                               detail::to_c(options.name), options.ring_bytes.value_or(0)};
    tuowei2_direct_publisher* raw = nullptr;
    detail::must(tuowei2_publish_direct(client, &given, &raw));
    raw_.reset(raw);
    void* writer = nullptr;
    detail::must(tuowei2_direct_inline_writer(raw, layout::kLayoutVersion, &writer));
    writer_ = static_cast<layout::DirectWriter*>(writer);
  }
  DirectPublisher(DirectPublisher&& other) noexcept { *this = std::move(other); }
  DirectPublisher& operator=(DirectPublisher&& other) noexcept {
    raw_ = std::move(other.raw_);
    writer_ = std::exchange(other.writer_, &no_writer);
    return *this;
  }

  /// Waits while a `block` subscriber is a whole ring behind. After `timeout`, or else send-timeout, it
  /// throws TUOWEI2_NOT_SENT with that subscriber's name.
  [[gnu::always_inline]] void send(Bytes payload, Timeout timeout = {}) {
    if (!writer_->has_room(payload.size())) [[unlikely]]
      detail::must(make_room(payload.size(), detail::to_c(timeout)));
    copy_and_publish(payload);
  }

  /// Sends or says why not: TUOWEI2_FULL where send() would wait.
  Status try_send(Bytes payload) {
    if (!writer_->has_room(payload.size())) [[unlikely]] {
      const tuowei2_code code = make_room(payload.size(), TUOWEI2_NONE);
      if (code != TUOWEI2_OK) return Status{code, tuowei2_last_error()};
    }
    copy_and_publish(payload);
    return {};
  }

  /// Bytes in the ring to fill, aligned to 8. Nobody sees them before commit(). Another claim or a send
  /// abandons them. Waits as send() does.
  [[nodiscard]] std::span<std::byte> claim(std::size_t size, Timeout timeout = {}) {
    if (!writer_->has_room(size)) [[unlikely]]
      detail::must(make_room(size, detail::to_c(timeout)));
    writer_->claimed_bytes = size + 1;
    return {writer_->begin_payload(size), size};
  }

  /// Publishes the claim, which must not be touched afterwards.
  void commit() { commit(writer_->claimed_bytes - 1); }
  /// Publishes only its first `size` bytes.
  [[gnu::always_inline]] void commit(std::size_t size) {
    if (!writer_->has_claimed(size)) [[unlikely]]
      return detail::must(tuowei2_direct_commit(raw_.get(), size));  // Says what is wrong.
    publish(size);
  }

  /// False if the time runs out before `count` have joined.
  [[nodiscard]] bool wait_for_subscribers(std::size_t count, std::chrono::nanoseconds timeout) {
    std::size_t joined = 0;
    detail::must(tuowei2_direct_wait_for_subscribers(raw_.get(), count, timeout.count(), &joined));
    return joined >= count;
  }

  std::uint64_t id() const { return info().id; }
  std::size_t max_payload_bytes() const { return info().max_payload_bytes; }
  /// Also the newest sequence number.
  std::uint64_t sent() const { return info().sent; }
  std::size_t subscribers() const { return info().subscribers; }
  /// Whether a supervisor has it now, so that new subscribers can find it.
  bool attached() const { return info().attached != 0; }

  /// Leaves at once, as the destructor does. Subscribers still read all that was committed.
  void close() { *this = {}; }

 private:
  tuowei2_code make_room(std::size_t size, std::int64_t timeout_ns) {
    void* payload = nullptr;
    return tuowei2_direct_claim(raw_.get(), size, timeout_ns, &payload);
  }

  [[gnu::always_inline]] void copy_and_publish(Bytes payload) {
    if (!payload.empty()) std::memcpy(writer_->begin_payload(payload.size()), payload.data(), payload.size());
    publish(payload.size());
  }

  [[gnu::always_inline]] void publish(std::size_t size) {
    if (writer_->commit(size)) [[unlikely]]
      detail::must(tuowei2_direct_inline_notify(raw_.get()));
  }

  tuowei2_direct_publisher_info info() const {
    tuowei2_direct_publisher_info info{};
    info.size = sizeof info;
    detail::must(tuowei2_direct_publisher_get_info(raw_.get(), &info));
    return info;
  }

  /// Has no room and no claim, so every call reaches the library and gets its error.
  static inline layout::DirectWriter no_writer{};

  detail::Handle<tuowei2_direct_publisher, tuowei2_direct_publisher_free> raw_;
  layout::DirectWriter* writer_ = &no_writer;
};

}  // namespace tuowei2
