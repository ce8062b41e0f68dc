package io.github.tuowei;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** An instance of a group: what it asks for, its limits, and its handler. */
public final class TuoweiEndpoint {
  final MessageHandler handler;
  final Consumer<DeadLetter> onDeadLetter;
  final byte[] fields;

  private TuoweiEndpoint(Builder from) {
    handler = requireNonNull(from.handler, "an endpoint needs a handler");
    onDeadLetter = from.onDeadLetter;
    FieldWriter writer = new FieldWriter()
        .text(from.group).text(from.instanceName).number(onDeadLetter != null ? 1 : 0)
        .number(Double.doubleToLongBits(from.rate)).number(from.burst).number(from.concurrency)
        .number(Double.doubleToLongBits(from.groupRate)).number(0).number(from.groupConcurrency)
        .number(from.weight).number(from.maxRetry).number(from.ackTimeoutNanos).number(from.backoffNanos)
        .number(from.temporary ? 1 : 0);
    from.events.forEach(writer::text);
    fields = writer.finish();
  }

  public static Builder builder() {
    return new Builder();
  }

  /** What is not set keeps the configured default. */
  public static final class Builder {
    private final List<String> events = new ArrayList<>();
    private String instanceName = "";
    private String group = "";
    private long concurrency;
    private double rate;
    private long burst;
    private long groupConcurrency;
    private double groupRate;
    private long weight;
    private long maxRetry;
    private long ackTimeoutNanos;
    private long backoffNanos;
    private boolean temporary;
    private MessageHandler handler;
    private Consumer<DeadLetter> onDeadLetter;

    private Builder() {}

    /** By default instance-name, or a unique one. */
    public Builder instanceName(String value) {
      instanceName = requireNonNullElse(value, "");
      return this;
    }

    /** May be left out if the instance's name ends in digits: inventory-01 joins inventory. */
    public Builder group(String value) {
      group = requireNonNullElse(value, "");
      return this;
    }

    /** In a pattern, * stands for one part and a final &gt; for one or more. */
    public Builder subscribeEvents(String... patterns) {
      events.addAll(List.of(patterns));
      return this;
    }

    /** Handlers running at once in this instance. The default is 1. */
    public Builder concurrencyLimit(int value) {
      concurrency = Native.number("concurrencyLimit", value);
      return this;
    }

    /** Handlers started each second in this instance. */
    public Builder rateLimit(double perSecond) {
      rate = positive(perSecond);
      return this;
    }

    /** Starts that may run ahead of rateLimit. */
    public Builder burst(int value) {
      burst = Native.number("burst", value);
      return this;
    }

    public Builder groupConcurrencyLimit(int value) {
      groupConcurrency = Native.number("groupConcurrencyLimit", value);
      return this;
    }

    public Builder groupRateLimit(double perSecond) {
      groupRate = positive(perSecond);
      return this;
    }

    /** This instance's share of its group. */
    public Builder weight(int value) {
      weight = Native.number("weight", value);
      return this;
    }

    /** Retries before a message is a dead letter. Long.MAX_VALUE is unlimited. */
    public Builder maxRetry(long value) {
      maxRetry = Native.number("maxRetry", value);
      return this;
    }

    /** How long a handler may run. Zero is off. */
    public Builder ackTimeout(Duration time) {
      ackTimeoutNanos = Native.nanos("ackTimeout", time);
      return this;
    }

    public Builder ackTimeout(long millis) {
      return ackTimeout(Duration.ofMillis(millis));
    }

    /** The first retry's delay. */
    public Builder backoff(Duration time) {
      backoffNanos = Native.nanos("backoff", time);
      return this;
    }

    /** The group goes when its last instance does. */
    public Builder temporary() {
      temporary = true;
      return this;
    }

    public Builder handler(MessageHandler value) {
      handler = value;
      return this;
    }

    public Builder onDeadLetter(Consumer<DeadLetter> value) {
      onDeadLetter = value;
      return this;
    }

    public TuoweiEndpoint build() {
      return new TuoweiEndpoint(this);
    }

    private static double positive(double rate) {
      if (rate > 0) {
        return rate;
      }
      throw new IllegalArgumentException("a rate must be above 0: to stop a group, pause it");
    }
  }
}
