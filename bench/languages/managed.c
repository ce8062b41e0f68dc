/* One end of a run, with each message sent singly. stage.py drives it, and shapes.py explains the shape. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tuowei2/tuowei2.h"

enum { kKeyCount = 10000, kRetryEvery = 100, kLongKeyBytes = 200, kLineBytes = 256 };

static struct {
  long count, size, long_keys, threads, retries, wait;
} shape;
static tuowei2_client* client;
static char keys[kKeyCount][kLongKeyBytes + 1];
static int64_t next[kKeyCount];
static atomic_long errors;

static void must(tuowei2_code code) {
  if (code == TUOWEI2_OK) return;
  fprintf(stderr, "%s\n", tuowei2_last_error());
  exit(EXIT_FAILURE);
}

static void read_order(char* line) {
  if (fgets(line, kLineBytes, stdin) == NULL) exit(EXIT_SUCCESS);
  line[strcspn(line, "\n")] = '\0';
}

static void wait_for_start(void) {
  char line[kLineBytes];
  puts("ready");
  read_order(line);
}

static int key_bytes(void) { return shape.long_keys ? kLongKeyBytes : 8; }

static void* send_share(void* first) {
  const tuowei2_bytes value = {"vvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvv", 32};
  const tuowei2_header headers[] = {
      {{"a", 1}, value}, {{"b", 1}, value}, {{"c", 1}, value}, {{"d", 1}, value}};
  const tuowei2_send_options options = {.size = sizeof options, .wait = shape.wait};
  char* payload = calloc(shape.size + 1, 1);
  tuowei2_message message = {.size = sizeof message,
                             .event = {"bench.created", 13},
                             .payload = {payload, shape.size},
                             .headers = headers,
                             .header_count = shape.long_keys ? 4 : 0};
  for (int64_t number = (intptr_t)first; number < shape.count; number += shape.threads) {
    if (shape.size != 0) {
      memcpy(payload, &number, sizeof number);
      memcpy(payload + shape.size - sizeof number, &(int64_t){~number}, sizeof number);
    }
    message.key = (tuowei2_bytes){keys[number % kKeyCount], key_bytes()};
    must(tuowei2_send(client, &message, shape.wait ? &options : NULL, NULL));
  }
  free(payload);
  return NULL;
}

static void send_all(void) {
  for (int key = 0; key < kKeyCount; ++key) snprintf(keys[key], sizeof keys[key], "%0*d", key_bytes(), key);
  wait_for_start();
  pthread_t threads[shape.threads];
  for (intptr_t i = 0; i < shape.threads; ++i) {
    if (pthread_create(&threads[i], NULL, send_share, (void*)i) != 0) abort();
  }
  for (intptr_t i = 0; i < shape.threads; ++i) pthread_join(threads[i], NULL);
}

static tuowei2_verdict handle(void* unused, const tuowei2_delivery* delivery) {
  (void)unused;
  if (shape.size == 0) return TUOWEI2_ACK;
  int64_t number = 0;
  int64_t end = 0;
  memcpy(&number, delivery->payload.data, sizeof number);
  memcpy(&end, delivery->payload.data + shape.size - sizeof end, sizeof end);
  if (shape.retries && number % kRetryEvery == 0 && delivery->retry_count == 0) return TUOWEI2_RETRY;
  if (number != next[number % kKeyCount] || end != ~number) ++errors;
  next[number % kKeyCount] = number + kKeyCount;
  return TUOWEI2_ACK;
}

static void consume_all(void) {
  for (int key = 0; key < kKeyCount; ++key) next[key] = key;
  const long retried = shape.retries ? (shape.count + kRetryEvery - 1) / kRetryEvery : 0;
  const tuowei2_subscribe_options options = {.size = sizeof options,
                                             .group = {"bench", 5},
                                             .handler = handle,
                                             .limits = {.concurrency = shape.threads},
                                             .stop_after = shape.count + retried,
                                             .backoff_ns = 1000000};
  tuowei2_subscription* subscription = NULL;
  must(tuowei2_subscribe(client, &options, &subscription));
  wait_for_start();
  int ended = 0;
  must(tuowei2_subscription_wait_ended(subscription, TUOWEI2_UNLIMITED, &ended));
  tuowei2_subscription_free(subscription);
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (char line[kLineBytes];;) {
    tuowei2_config* config = NULL;
    read_order(line);
    must(tuowei2_config_new(NULL, &config));
    must(tuowei2_config_set(config, "registry-address", line));
    must(tuowei2_client_new(config, &client));
    tuowei2_config_free(config);
    read_order(line);
    if (argc != 2 || sscanf(line, "%ld %ld %ld %ld %ld %ld", &shape.count, &shape.size, &shape.long_keys,
                            &shape.threads, &shape.retries, &shape.wait) != 6) {
      return EXIT_FAILURE;
    }
    strcmp(argv[1], "send") == 0 ? send_all() : consume_all();
    must(tuowei2_client_close(client, 0));
    tuowei2_client_free(client);
    printf("%ld\n", atomic_exchange(&errors, 0));
  }
}
