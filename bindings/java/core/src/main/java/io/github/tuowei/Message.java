package io.github.tuowei;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.Arrays;

/** What is sent. Its payload is read when it is sent, and is not copied before. */
public final class Message {
  private static final String[] NO_HEADERS = {};

  private final String event;
  private final Object payload;
  private final String businessKey;
  private final String traceId;
  private final String dedupId;
  private final String[] headers;

  private Message(Builder from) {
    event = requireNonNull(from.event, "a message needs an event");
    payload = requireNonNullElse(from.payload, Payloads.EMPTY);
    businessKey = requireNonNullElse(from.businessKey, "");
    traceId = requireNonNullElse(from.traceId, "");
    dedupId = requireNonNullElse(from.dedupId, "");
    headers = from.headers;
  }

  public static Builder builder() {
    return new Builder();
  }

  public String getEvent() {
    return event;
  }

  public Object getPayload() {
    return payload;
  }

  public String getBusinessKey() {
    return businessKey;
  }

  public String getTraceId() {
    return traceId;
  }

  /** All but the event and the payload. */
  FieldWriter writeRest(FieldWriter writer) {
    writer.text(businessKey).text(traceId).text(dedupId);
    for (String part : headers) {
      writer.text(part);
    }
    return writer;
  }

  byte[] fields() {
    return writeRest(new FieldWriter().text(event)).finish();
  }

  /** Only the event is needed. Null leaves any other field unset. */
  public static final class Builder {
    private String event;
    private Object payload;
    private String businessKey;
    private String traceId;
    private String dedupId;
    private String[] headers = NO_HEADERS;

    private Builder() {}

    public Builder event(String value) {
      event = value;
      return this;
    }

    /** A byte[] travels as it is, a String as UTF-8, and anything else as JSON. */
    public Builder payload(Object value) {
      payload = value;
      return this;
    }

    /** Messages with one key are handled in order, one at a time. */
    public Builder businessKey(String value) {
      businessKey = value;
      return this;
    }

    /** By default that of the message which this thread is handling, or a new one. */
    public Builder traceId(String value) {
      traceId = value;
      return this;
    }

    /** A second send with this event and id, within dedup-window, is not delivered. */
    public Builder dedupId(String value) {
      dedupId = value;
      return this;
    }

    public Builder header(String name, String value) {
      String[] more = Arrays.copyOf(headers, headers.length + 2);
      more[headers.length] = requireNonNull(name, "a header's name");
      more[headers.length + 1] = requireNonNull(value, "a header's value");
      headers = more;
      return this;
    }

    public Message build() {
      return new Message(this);
    }
  }
}
