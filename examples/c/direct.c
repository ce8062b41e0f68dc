/* The direct lane from C: run `c_direct publish` and `c_direct subscribe`, in either order. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tuowei2/direct.h"

enum { kTicks = 100000 };

typedef struct Book {
  uint64_t ticks;
  uint64_t volume;
  int closed;
} Book;

static void check(tuowei2_code code) {
  if (code == TUOWEI2_OK) return;
  fprintf(stderr, "c_direct: %s\n", tuowei2_last_error());
  exit(1);
}

static void publish(tuowei2_client* client) {
  const tuowei2_direct_publish_options options = {.size = sizeof options, .event = {"md.ticks", 8}};
  tuowei2_direct_publisher* feed = NULL;
  size_t joined = 0;
  check(tuowei2_publish_direct(client, &options, &feed));
  check(tuowei2_direct_wait_for_subscribers(feed, 1, TUOWEI2_UNLIMITED, &joined));
  for (uint64_t volume = 1; volume <= kTicks; ++volume) {
    void* room = NULL; /* Written in place. tuowei2_direct_send would copy. */
    check(tuowei2_direct_claim(feed, sizeof volume, 0, &room));
    *(uint64_t*)room = volume;
    check(tuowei2_direct_commit(feed, sizeof volume));
  }
  tuowei2_direct_publisher_free(feed);
}

static void on_tick(void* context, const tuowei2_direct_message* tick) {
  Book* book = context;
  if (tick->payload.size != sizeof book->volume) return;
  book->ticks += 1;
  book->volume += *(const uint64_t*)tick->payload.data;
}

static void on_notice(void* context, const tuowei2_direct_notice* notice) {
  ((Book*)context)->closed = notice->change != TUOWEI2_DIRECT_JOINED;
}

static void subscribe(tuowei2_client* client) {
  Book book = {0};
  const tuowei2_bytes pattern = {"md.>", 4};
  const tuowei2_direct_subscribe_options options = {
      .size = sizeof options, .events = &pattern, .event_count = 1, .on_notice = on_notice, .context = &book};
  tuowei2_direct_subscriber* ticks = NULL;
  check(tuowei2_subscribe_direct(client, &options, &ticks));
  while (!book.closed) {
    size_t count = 0;
    check(tuowei2_direct_poll(ticks, on_tick, &book, 1024, TUOWEI2_UNLIMITED, &count));
  }
  tuowei2_direct_subscriber_free(ticks);
  printf("%" PRIu64 " ticks, with a volume of %" PRIu64 "\n", book.ticks, book.volume);
}

int main(int argc, char** argv) {
  const int publishing = argc == 2 && strcmp(argv[1], "publish") == 0;
  if (!publishing && (argc != 2 || strcmp(argv[1], "subscribe") != 0)) {
    fputs("usage: c_direct publish | subscribe\n", stderr);
    return 2;
  }
  tuowei2_client* client = NULL;
  check(tuowei2_client_new(NULL, &client));
  (publishing ? publish : subscribe)(client);
  tuowei2_client_free(client);
  return 0;
}
