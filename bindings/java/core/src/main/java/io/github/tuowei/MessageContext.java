package io.github.tuowei;

import java.time.Duration;

/** What a handler is given. Its own two methods work only on the handler's thread, until that returns. */
public final class MessageContext extends ReceivedMessage {
  private final Thread thread = Thread.currentThread();
  private long delivery;

  MessageContext(byte[] payload, byte[] fields, Payloads payloads, long delivery) {
    super(payload, fields, payloads);
    this.delivery = delivery;
  }

  /** Makes the ack window end this long from now. */
  public void extendAckWindow(Duration time) {
    Native.extend(running(), Native.nanos("the time", time));
  }

  /** Whether the supervisor has given up on this attempt, so that the message may be running elsewhere. */
  public boolean isSuperseded() {
    return Native.superseded(running());
  }

  void end() {
    delivery = 0;
  }

  private long running() {
    if (Thread.currentThread() != thread || delivery == 0) {
      throw new IllegalStateException("only the handler's own thread may call this, and before it returns");
    }
    return delivery;
  }
}
