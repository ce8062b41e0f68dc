/* The result of every call that can fail. */
#ifndef TUOWEI2_CODE_H
#define TUOWEI2_CODE_H

typedef enum tuowei2_code {
  TUOWEI2_OK = 0,
  TUOWEI2_INVALID = 1,         /* A bad argument, name or setting. */
  TUOWEI2_LIMIT = 2,           /* Past a limit, which the message names. */
  TUOWEI2_NO_SUPERVISOR = 3,   /* Nothing answers at the registry address. */
  TUOWEI2_FULL = 4,            /* try_send only: not sent, and it may work in a moment. */
  TUOWEI2_NOT_SENT = 5,        /* The wait ended before the message was accepted. Sending again is safe. */
  TUOWEI2_OUTCOME_UNKNOWN = 6, /* Accepted, but the wait ended first. It may still be delivered. */
  TUOWEI2_DENIED = 7,          /* One side does not trust the other's user. */
  TUOWEI2_VERSION_MISMATCH = 8,
  TUOWEI2_NAME_IN_USE = 9,
  TUOWEI2_NOT_FOUND = 10,
  TUOWEI2_NEEDS_FORCE = 11, /* The command would lose messages or break their order. */
  TUOWEI2_CLOSED = 12,
  TUOWEI2_FORKED = 13,  /* The handle belongs to the parent process. */
  TUOWEI2_DAMAGED = 14, /* Stored or shared bytes are not what was written. */
  TUOWEI2_SYSTEM = 15   /* A system call failed. */
} tuowei2_code;

#endif
