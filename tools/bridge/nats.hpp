// Owners of nats.c's objects, and its failures as exceptions.
#pragma once

#include <nats/nats.h>

#include <stdexcept>
#include <string>

#include "tuowei2/basics.hpp"

namespace tuowei2::bridge {

/// Trouble on the NATS side. Connecting again may cure it.
class Outage : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

template <class Object, auto kDestroy>
using Owned = detail::Handle<Object, kDestroy>;

using NatsMessage = Owned<natsMsg, natsMsg_Destroy>;
using NatsOptions = Owned<natsOptions, natsOptions_Destroy>;
using NatsConnection = Owned<natsConnection, natsConnection_Destroy>;
using NatsSubscription = Owned<natsSubscription, natsSubscription_Destroy>;
using JetStream = Owned<jsCtx, jsCtx_Destroy>;
using StreamInfo = Owned<jsStreamInfo, jsStreamInfo_Destroy>;
using ConsumerInfo = Owned<jsConsumerInfo, jsConsumerInfo_Destroy>;

/// Stands for the `Object**` that a C function fills, until the end of the full expression.
template <class Owner>
class Into {
 public:
  explicit Into(Owner& owner) : owner_{owner} {}
  Into(const Into&) = delete;
  ~Into() { owner_.reset(raw_); }
  operator typename Owner::pointer *() { return &raw_; }

 private:
  Owner& owner_;
  typename Owner::pointer raw_ = nullptr;
};

/// Throws Outage, as "cannot <action>: <cause>", unless this thread's last call succeeded.
inline void must(natsStatus status, std::string_view action) {
  if (status == NATS_OK) return;
  natsStatus last = NATS_OK;
  const char* detail = nats_GetLastError(&last);
  std::string_view cause = last == status && detail != nullptr ? detail : natsStatus_GetText(status);
  constexpr std::string_view kAfterSourceLine = "): ";
  if (const std::size_t end = cause.find(kAfterSourceLine);
      cause.starts_with('(') && end != std::string_view::npos) {
    cause.remove_prefix(end + kAfterSourceLine.size());
  }
  throw Outage{"cannot " + std::string{action} + ": " + std::string{cause}};
}

inline std::string_view data_of(const natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

/// Empty if there is none.
inline std::string_view header_of(natsMsg* message, const char* name) {
  const char* value = nullptr;
  return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}

}  // namespace tuowei2::bridge
