package io.github.tuowei;

import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** A copy of a delivered message. It may be kept, and read from any thread. */
public abstract sealed class ReceivedMessage permits MessageContext, DeadLetter {
  private enum Numeric { ID, TIMESTAMP, RETRY_COUNT, REDRIVEN }

  private enum Run { EVENT, KEY, TRACE_ID, DEDUP_ID, HEADERS }

  private static final int RUNS_START = Numeric.values().length * Long.BYTES;

  private final byte[] payload;
  private final byte[] fields;
  private final Payloads payloads;

  ReceivedMessage(byte[] payload, byte[] fields, Payloads payloads) {
    this.payload = payload;
    this.fields = fields;
    this.payloads = payloads;
  }

  /**
   * Gives the bytes for byte[], UTF-8 text for String, and for any other class what Jackson reads. The
   * bytes are this copy's own array, the same each time.
   *
   * @throws UndecodablePayloadException which makes the message a dead letter unless the handler catches it
   */
  public <T> T getPayload(Class<T> type) {
    return payloads.decode(payload, type);
  }

  public String getEvent() {
    return at(Run.EVENT).text();
  }

  /** Empty if it has none. */
  public String getBusinessKey() {
    return at(Run.KEY).text();
  }

  public String getTraceId() {
    return at(Run.TRACE_ID).text();
  }

  /** Empty if it has none. */
  public String getDedupId() {
    return at(Run.DEDUP_ID).text();
  }

  public Map<String, String> getHeaders() {
    Map<String, String> headers = new LinkedHashMap<>();
    for (FieldReader reader = at(Run.HEADERS); !reader.done();) {
      headers.put(reader.text(), reader.text());
    }
    return Collections.unmodifiableMap(headers);
  }

  public long getMessageId() {
    return number(Numeric.ID);
  }

  /** When it was stored. */
  public Instant getTimestamp() {
    return Instant.EPOCH.plusNanos(number(Numeric.TIMESTAMP));
  }

  /** Gives 0 for the first attempt. */
  public int getRetryCount() {
    return (int) number(Numeric.RETRY_COUNT);
  }

  /** Whether it was once a dead letter. */
  public boolean isRedriven() {
    return number(Numeric.REDRIVEN) != 0;
  }

  private long number(Numeric field) {
    return new FieldReader(fields, field.ordinal() * Long.BYTES).number();
  }

  private FieldReader at(Run field) {
    FieldReader reader = new FieldReader(fields, RUNS_START);
    for (int i = 0; i < field.ordinal(); i++) {
      reader.skip();
    }
    return reader;
  }
}
