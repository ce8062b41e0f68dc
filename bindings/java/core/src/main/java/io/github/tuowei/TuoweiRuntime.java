package io.github.tuowei;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/** A connection to the supervisor, safe to share between threads. Failures throw {@link TuoweiException}. */
public final class TuoweiRuntime implements AutoCloseable {
  private final Payloads payloads;
  private final long client;
  private final Window window = new Window();
  private final AtomicBoolean windowInUse = new AtomicBoolean();

  private TuoweiRuntime(Builder from) {
    payloads = new Payloads(from.objectMapper);
    FieldWriter writer = new FieldWriter().text(from.configFile);
    from.settings.forEach((key, value) -> writer.text(key).text(value));
    long handle = Native.newClient(writer.finish());
    client = handle;
    Native.CLEANER.register(this, () -> Native.freeClient(handle));
  }

  /** With the defaults and the TUOWEI2_ variables. It contacts nobody yet. */
  public static TuoweiRuntime create() {
    return builder().build();
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Starts the endpoint. With no supervisor it returns at once, and attaches when one comes. */
  public TuoweiSubscription registerEndpoint(TuoweiEndpoint endpoint) {
    try {
      long subscription = Native.subscribe(client, endpoint.fields, new Dispatcher(endpoint, payloads));
      return new TuoweiSubscription(this, subscription);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns true once the message is accepted. A failure throws, so that it cannot be overlooked. */
  public boolean send(Message message) {
    try {
      byte[] payload = payloadOf(message);
      if (!sendThroughWindow(message, payload)) {
        Native.send(client, payload, message.fields());
      }
      return true;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** False only with SYNC: the message had no target group, or one did not ack it. */
  public boolean send(Message message, SendOptions options) {
    if (options == SendOptions.ASYNC) {
      return send(message);
    }
    SendResult result = sendForResult(message, options);
    return options.level != SendOptions.SYNC.level || result.isAcked();
  }

  public SendResult sendForResult(Message message, SendOptions options) {
    try {
      return SendResult.decode(Native.sendAndWait(
          client, payloadOf(message), message.fields(), options.level, options.timeoutNanos));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Completes when the message is stored. */
  public CompletableFuture<SendResult> sendAsync(Message message) {
    return sendAsync(message, SendOptions.STORED);
  }

  /** Blocks only until the message is accepted, so order is kept. A TuoweiException fails the future. */
  public CompletableFuture<SendResult> sendAsync(Message message, SendOptions options) {
    CompletableFuture<SendResult> future = new CompletableFuture<>();
    try {
      Native.sendAsync(
          client, payloadOf(message), message.fields(), options.level, options.timeoutNanos, future);
    } catch (TuoweiException failure) {
      future.completeExceptionally(failure);
    } finally {
      Reference.reachabilityFence(this);
    }
    return future;
  }

  /** Waits until all that was accepted is stored, and throws if some was not. */
  public void flush() {
    try {
      Native.flush(client);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Closes its endpoints, flushes, and hangs up. It is closed even if this throws. */
  @Override
  public void close() {
    try {
      Native.closeClient(client);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private byte[] payloadOf(Message message) {
    return payloads.encode(message.getPayload());
  }

  /** False if the message is too large for the window, or another send has it. */
  private boolean sendThroughWindow(Message message, byte[] payload) {
    if (payload.length >= Window.CAPACITY || windowInUse.getAndSet(true)) {
      return false;
    }
    try {
      int size = message.writeRest(window.afterEvent(message.getEvent()).bytes(payload)).size();
      if (size <= Window.CAPACITY) {
        Native.sendFrom(client, window.address, size);
      }
      return size <= Window.CAPACITY;
    } finally {
      windowInUse.setRelease(false);
    }
  }

  /** A key that is set here wins over its TUOWEI2_ variable, which wins over the file. */
  public static final class Builder {
    private final Map<String, String> settings = new LinkedHashMap<>();
    private String configFile = "";
    private ObjectMapper objectMapper;

    private Builder() {}

    public Builder configFile(Path file) {
      configFile = file.toAbsolutePath().toString();
      return this;
    }

    public Builder set(String key, String value) {
      if (key.indexOf(0) >= 0 || value.indexOf(0) >= 0) {
        throw new IllegalArgumentException("a setting must not hold a zero character");
      }
      settings.put(key, value);
      return this;
    }

    /** For JSON payloads. The default ignores unknown fields, and uses the Jackson modules that it finds. */
    public Builder objectMapper(ObjectMapper mapper) {
      objectMapper = mapper;
      return this;
    }

    public TuoweiRuntime build() {
      return new TuoweiRuntime(this);
    }
  }
}
