/* The managed lane from C.
 *
 *   c_managed send EVENT                     sends each input line, which is KEY, a space and PAYLOAD
 *   c_managed consume GROUP PATTERN COUNT    prints COUNT messages in that form
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tuowei2/tuowei2.h"

static void check(tuowei2_code code) {
  if (code == TUOWEI2_OK) return;
  fprintf(stderr, "c_managed: %s\n", tuowei2_last_error());
  exit(1);
}

static tuowei2_bytes text(const char* string) { return (tuowei2_bytes){string, strlen(string)}; }

static void send_lines(tuowei2_client* client, const char* event) {
  char line[4096];
  while (fgets(line, sizeof line, stdin) != NULL) {
    const size_t key_size = strcspn(line, " \r\n");
    const char* payload = line + key_size + (line[key_size] == ' ');
    const tuowei2_message message = {.size = sizeof message,
                                     .event = text(event),
                                     .payload = {payload, strcspn(payload, "\r\n")},
                                     .key = {line, key_size}};
    check(tuowei2_send(client, &message, NULL, NULL));
  }
}

/* Runs on a library thread. */
static tuowei2_verdict print(void* output, const tuowei2_delivery* delivery) {
  fprintf(output, "%.*s %.*s\n", (int)delivery->key.size, delivery->key.data, (int)delivery->payload.size,
          delivery->payload.data);
  return fflush(output) == 0 ? TUOWEI2_ACK : TUOWEI2_RETRY;
}

static void consume(tuowei2_client* client, const char* group, tuowei2_bytes pattern, uint64_t count) {
  const tuowei2_subscribe_options options = {.size = sizeof options,
                                             .group = text(group),
                                             .events = &pattern,
                                             .event_count = 1,
                                             .handler = print,
                                             .context = stdout,
                                             .stop_after = count};
  tuowei2_subscription* subscription = NULL;
  int ended = 0;
  check(tuowei2_subscribe(client, &options, &subscription));
  check(tuowei2_subscription_wait_ended(subscription, TUOWEI2_UNLIMITED, &ended));
  check(tuowei2_subscription_close(subscription));
  tuowei2_subscription_free(subscription);
}

int main(int argc, char** argv) {
  const int sending = argc == 3 && strcmp(argv[1], "send") == 0;
  if (!sending && (argc != 5 || strcmp(argv[1], "consume") != 0)) {
    fputs("usage: c_managed send EVENT | consume GROUP PATTERN COUNT\n", stderr);
    return 2;
  }
  tuowei2_client* client = NULL;
  check(tuowei2_client_new(NULL, &client));
  if (sending) {
    send_lines(client, argv[2]);
  } else {
    consume(client, argv[2], text(argv[3]), strtoull(argv[4], NULL, 10));
  }
  check(tuowei2_client_close(client, 0)); /* Fails unless all that was sent is stored. */
  tuowei2_client_free(client);
  return 0;
}
