package io.github.tuowei;

import java.time.Duration;

/** How much a send waits for, and for how long. */
public final class SendOptions {
  /** Until it is accepted: it survives the death of the sender or of the supervisor. */
  public static final SendOptions ASYNC = new SendOptions(0, 0);

  /** Until it is in the journal: it survives the death of every process. */
  public static final SendOptions STORED = new SendOptions(1, 0);

  /** Until the disk has confirmed it: it survives a power cut. */
  public static final SendOptions DURABLE = new SendOptions(2, 0);

  /** Until every target group has settled it. */
  public static final SendOptions SYNC = new SendOptions(3, 0);

  final int level;
  final long timeoutNanos;

  private SendOptions(int level, long timeoutNanos) {
    this.level = level;
    this.timeoutNanos = timeoutNanos;
  }

  /** In place of send-timeout. */
  public SendOptions withTimeout(Duration timeout) {
    return new SendOptions(level, Native.nanos("the timeout", timeout));
  }
}
