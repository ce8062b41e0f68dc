/* order[nap] of shm_layout/direct.hpp: a publisher that commits with no fence, and a subscriber that sleeps.
 * A publisher that waits for room uses the same code with the roles swapped.
 *
 * What the model assumes:
 * - The publisher's stores pass through a first-in, first-out buffer, which its later loads overtake. A system
 *   call is not taken to drain it.
 * - The subscriber's announcement is followed by a full fence, so it is modelled as visible at once. Getting up
 *   has no fence, but seeing that late only rings in vain, as does being slow here.
 * - A store that was in the buffer when a nap began has left it when the nap times out. No manual promises
 *   that. In practice a store waits for a cache miss at most, and the nap is 1 ms.
 * - A doorbell's bytes stay until they are read.
 *
 * A lost wake-up is an invalid end state: the subscriber is blocked, with messages unread. With -DNO_NAP,
 * -DNO_LOOK or -DNO_RENEWAL a step is left out, and spin must find one. */

#define MESSAGES 3
#define asleep(word) (word % 2 == 1)

byte committed;  /* As the publisher sees it, */
byte visible;    /* and as memory has it. Those between are in the store buffer. */
byte sleeps;
bit doorbell;

active proctype store_buffer() {
end:
  do
  :: atomic { visible < committed -> visible++ }
  od
}

active proctype publisher() {
  byte seen, word;
  do
  :: committed < MESSAGES ->
    committed++;
    word = sleeps;
    if
    :: word != seen && asleep(word) -> seen = word; doorbell = 1
    :: else -> seen = word
    fi
  :: else -> break
  od
}

active proctype subscriber() {
  byte taken, buffered_at_nap;
  bool answered, nap_is_over, may_sleep_for_good;
look:
  if
  :: taken == MESSAGES -> goto done
  :: taken < visible -> taken = visible; sleeps = sleeps + sleeps % 2; goto look
  :: else
  fi;

  /* The nap's time may also run out while it is awake. */
  if
  :: visible >= buffered_at_nap -> nap_is_over = true
  :: skip
  fi;

  /* Sleeper::announce */
  if
  :: asleep(sleeps) && !answered -> may_sleep_for_good = nap_is_over
  :: else ->
    sleeps = sleeps + 1 + sleeps % 2;
    atomic { buffered_at_nap = committed; answered = false; nap_is_over = false; may_sleep_for_good = false }
  fi;
#ifdef NO_NAP
  may_sleep_for_good = true;
#endif

#ifndef NO_LOOK
  if
  :: taken < visible -> goto look
  :: else
  fi;
#endif

  if
  :: atomic { doorbell -> doorbell = 0 }
#ifndef NO_RENEWAL
    answered = true
#endif
  :: !may_sleep_for_good && visible >= buffered_at_nap -> nap_is_over = true
  :: !may_sleep_for_good  /* A signal, a nudge or the caller's timeout cuts the nap short. */
  fi;
  goto look;
done:
}
