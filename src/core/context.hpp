#pragma once

#include "core/ledger.hpp"
#include "core/ports.hpp"

namespace tuowei2::core {

/// What the parts of the core share.
struct Context {
  Ledger& ledger;
  Store& store;
  Observer& observer;
  Waiters& waiters;
  std::uint64_t key_seed;
  Now now;

  /// The only way to change durable state, other than storing a message.
  void record(const Change& change) {
    encoded.clear();
    encode_record(encoded, change);
    store.append(encoded);
    ledger.apply(change, now);
  }

  ByteBuffer encoded;
};

}  // namespace tuowei2::core
