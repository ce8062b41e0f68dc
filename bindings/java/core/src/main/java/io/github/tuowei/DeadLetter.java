package io.github.tuowei;

/** A message that was fatal, or that has used up its retries. */
public final class DeadLetter extends ReceivedMessage {
  private final long attempts;
  private final String reason;

  DeadLetter(long attempts, String reason, byte[] payload, byte[] fields, Payloads payloads) {
    super(payload, fields, payloads);
    this.attempts = attempts;
    this.reason = reason;
  }

  public long getAttempts() {
    return attempts;
  }

  public String getReason() {
    return reason;
  }
}
