/* The C API of the direct lane: the supervisor only introduces publishers and subscribers, which then share
 * one ring for each publisher. There is no journal, ack or gate.
 *
 * The rules of tuowei2.h hold, but for two. One thread at a time may use a publisher or a subscriber. Closing
 * their client does not close them, and they may outlive it.
 */
#ifndef TUOWEI2_DIRECT_H
#define TUOWEI2_DIRECT_H

#include "tuowei2/tuowei2.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Publishing ---- */

typedef struct tuowei2_direct_publisher tuowei2_direct_publisher;

typedef struct tuowei2_direct_publish_options {
  size_t size;
  tuowei2_bytes event;
  tuowei2_bytes name;  /* What subscribers and tools call it. Empty: instance-name, or a unique one. */
  uint64_t ring_bytes; /* Up to 1 GB, and rounded up to a power of two from 64 KB. Default 4 MB. */
} tuowei2_direct_publish_options;

typedef struct tuowei2_direct_publisher_info {
  size_t size;
  uint64_t id;
  uint64_t ring_bytes;
  uint64_t max_payload_bytes; /* Half the ring. */
  uint64_t sent;              /* Also the newest sequence number. */
  uint32_t subscribers;
  uint32_t attached; /* 1 while a supervisor has it, so that new subscribers can find it. */
} tuowei2_direct_publisher_info;

/* Waits up to connect-timeout-ms for a supervisor. The subscribers that it knows have joined on return. */
TUOWEI2_API tuowei2_code tuowei2_publish_direct(tuowei2_client* client,
                                                const tuowei2_direct_publish_options* options,
                                                tuowei2_direct_publisher** publisher);
TUOWEI2_API tuowei2_code tuowei2_direct_publisher_get_info(tuowei2_direct_publisher* publisher,
                                                           tuowei2_direct_publisher_info* info);
/* Waits until at least `count` have joined, and sets `*joined` to how many have, which is fewer if the time
 * ran out. A timeout of 0 does not wait. */
TUOWEI2_API tuowei2_code tuowei2_direct_wait_for_subscribers(tuowei2_direct_publisher* publisher,
                                                             size_t count, int64_t timeout_ns,
                                                             size_t* joined);

/* The three calls below wait while a `block` subscriber is a whole ring behind, then fail with
 * TUOWEI2_NOT_SENT and its name. A timeout of 0 is send-timeout. With TUOWEI2_NONE they do not wait, and fail
 * with TUOWEI2_FULL. */

/* Copies the payload into the ring, and publishes it. */
TUOWEI2_API tuowei2_code tuowei2_direct_send(tuowei2_direct_publisher* publisher, const void* payload,
                                             size_t size, int64_t timeout_ns);
/* Sends in order, and stops at the first failure. `*sent`, unless NULL, is how many went. The timeout is for
 * the whole call. */
TUOWEI2_API tuowei2_code tuowei2_direct_send_batch(tuowei2_direct_publisher* publisher,
                                                   const tuowei2_bytes* payloads, size_t count,
                                                   int64_t timeout_ns, size_t* sent);
/* Gives `size` bytes in the ring to fill, aligned to 8. Nobody sees them before the commit. Another claim or
 * a send abandons them. */
TUOWEI2_API tuowei2_code tuowei2_direct_claim(tuowei2_direct_publisher* publisher, size_t size,
                                              int64_t timeout_ns, void** payload);

/* Publishes the first `size` bytes of the claim, which must not be touched afterwards. */
TUOWEI2_API tuowei2_code tuowei2_direct_commit(tuowei2_direct_publisher* publisher, size_t size);
/* Leaves at once. Subscribers still read all that was committed. */
TUOWEI2_API void tuowei2_direct_publisher_free(tuowei2_direct_publisher* publisher);

/* ---- Subscribing ---- */

typedef struct tuowei2_direct_subscriber tuowei2_direct_subscriber;

/* A publisher, as a subscriber sees it. It stays at one address from its first notice until its last. */
typedef struct tuowei2_direct_source {
  uint64_t id;
  tuowei2_bytes event;
  tuowei2_bytes name;
} tuowei2_direct_source;

typedef struct tuowei2_direct_message {
  tuowei2_bytes payload; /* Aligned to 8, and read-only. */
  uint64_t sequence;     /* Counts the publisher's messages, from 1. */
  uint64_t missed;       /* With `skip`: how many of its messages were lost just before this one. */
  const tuowei2_direct_source* publisher;
} tuowei2_direct_message;

typedef enum tuowei2_direct_change {
  TUOWEI2_DIRECT_JOINED = 1, /* Before its first message. The other three come after its last. */
  TUOWEI2_DIRECT_LEFT,
  TUOWEI2_DIRECT_DIED,   /* It went without closing. */
  TUOWEI2_DIRECT_DAMAGED /* Its ring holds something that is no message, so we have stopped reading it. */
} tuowei2_direct_change;

typedef struct tuowei2_direct_notice {
  const tuowei2_direct_source* publisher;
  uint64_t missed; /* With `skip`, in a last notice: how many were lost after the last message. */
  tuowei2_direct_change change;
} tuowei2_direct_notice;

/* What these are given lasts until they return. They may free the subscriber, but not poll it. */
typedef void (*tuowei2_direct_handler_fn)(void* context, const tuowei2_direct_message* message);
typedef void (*tuowei2_direct_notice_fn)(void* context, const tuowei2_direct_notice* notice);
/* For direct.hpp. Reads a DirectRun, and returns NULL or the text of a handler's exception. */
typedef const char* (*tuowei2_direct_run_fn)(void* context, void* run, const tuowei2_direct_source* publisher,
                                             uint64_t missed);

typedef enum tuowei2_direct_mode {
  TUOWEI2_DIRECT_BLOCK, /* Reads in place and loses nothing: a publisher waits for it. */
  TUOWEI2_DIRECT_SKIP   /* Reads a checked copy. Once it is a ring behind, it skips to the newest message. */
} tuowei2_direct_mode;

typedef struct tuowei2_direct_subscribe_options {
  size_t size;
  const tuowei2_bytes* events; /* Patterns: at least one. */
  size_t event_count;
  tuowei2_bytes name; /* What publishers and tools call it. Empty: instance-name, or a unique one. */

  tuowei2_direct_handler_fn handler;  /* Runs on one library thread. NULL: you poll or take. */
  tuowei2_direct_notice_fn on_notice; /* Runs on that thread, or inside a poll or take. May be NULL. */
  tuowei2_release_fn release;         /* May be NULL. */
  void* context;
  uint32_t mode; /* A tuowei2_direct_mode. */

  uint32_t inline_version; /* These two are for direct.hpp. */
  tuowei2_direct_run_fn inline_handler;
} tuowei2_direct_subscribe_options;

/* If a supervisor is there, returns with its refusal, or having joined the publishers that it knows; one that
 * does not answer in connect-timeout-ms is joined later. If none is there, returns at once and attaches in
 * the background. The handler may start before this returns. */
TUOWEI2_API tuowei2_code tuowei2_subscribe_direct(tuowei2_client* client,
                                                  const tuowei2_direct_subscribe_options* options,
                                                  tuowei2_direct_subscriber** subscriber);
/* Waits until a supervisor has it. TUOWEI2_NO_SUPERVISOR if the time runs out; 0 does not wait. */
TUOWEI2_API tuowei2_code tuowei2_direct_wait_attached(tuowei2_direct_subscriber* subscriber,
                                                      int64_t timeout_ns);

/* For a subscriber with no handler. Waits for a first message or notice, then runs `handler` here for up to
 * `max` messages that are ready, taking publishers in turn. A timeout of 0 does not wait. `*count` is 0 after
 * a timeout or an interrupt, and if there were only notices. */
TUOWEI2_API tuowei2_code tuowei2_direct_poll(tuowei2_direct_subscriber* subscriber,
                                             tuowei2_direct_handler_fn handler, void* context, size_t max,
                                             int64_t timeout_ns, size_t* count);
/* Like tuowei2_direct_poll, but fills `messages`. They last until the next poll, take or release, and until
 * then hold their room in the rings. */
TUOWEI2_API tuowei2_code tuowei2_direct_take(tuowei2_direct_subscriber* subscriber,
                                             tuowei2_direct_message* messages, size_t max, int64_t timeout_ns,
                                             size_t* count);
TUOWEI2_API tuowei2_code tuowei2_direct_release(tuowei2_direct_subscriber* subscriber);
/* From any thread: the poll or take that is waiting, or else the next one, returns without waiting. */
TUOWEI2_API tuowei2_code tuowei2_direct_interrupt(tuowei2_direct_subscriber* subscriber);

/* A descriptor for epoll or poll. When it is readable, poll or take until that gives fewer than `max`, which
 * arms it again. It may be readable with nothing to read. Do not read or close it. */
TUOWEI2_API tuowei2_code tuowei2_direct_descriptor(tuowei2_direct_subscriber* subscriber, int* descriptor);
/* Leaves. No callback starts after this returns, and none still runs unless it is the caller. */
TUOWEI2_API void tuowei2_direct_subscriber_free(tuowei2_direct_subscriber* subscriber);

/* ---- For direct.hpp, whose fast path is inline ---- */

/* Gives the publisher's DirectWriter, unless `inline_version` is not the library's layout version. */
TUOWEI2_API tuowei2_code tuowei2_direct_inline_writer(tuowei2_direct_publisher* publisher,
                                                      uint32_t inline_version, void** writer);
/* After a commit that asked for it. */
TUOWEI2_API tuowei2_code tuowei2_direct_inline_notify(tuowei2_direct_publisher* publisher);
/* Returns after the first run that fails. */
TUOWEI2_API tuowei2_code tuowei2_direct_inline_poll(tuowei2_direct_subscriber* subscriber,
                                                    tuowei2_direct_run_fn handler, void* context, size_t max,
                                                    int64_t timeout_ns, size_t* count);

#ifdef __cplusplus
}
#endif

#endif
