import io.github.tuowei.HandlerResult;
import io.github.tuowei.Message;
import io.github.tuowei.MessageContext;
import io.github.tuowei.SendOptions;
import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiRuntime;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;

/** One end of a run, with each message sent singly. stage.py drives it, and shapes.py explains the shape. */
final class Managed {
  private static final int KEY_COUNT = 10_000;
  private static final int RETRY_EVERY = 100;
  private static final String HEADER = "v".repeat(32);
  private static final SendOptions[] LEVELS =
      {SendOptions.ASYNC, SendOptions.STORED, SendOptions.DURABLE, SendOptions.SYNC};
  private static final BufferedReader ORDERS =
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

  private final int count;
  private final int size;
  private final boolean longKeys;
  private final int threads;
  private final boolean retries;
  private final SendOptions level;

  private final long[] next = IntStream.range(0, KEY_COUNT).asLongStream().toArray();
  private final AtomicLong received = new AtomicLong();
  private long receivedInTurn; // With one handler at a time it needs no fence, as in C++.
  private final AtomicLong errors = new AtomicLong();
  private final CountDownLatch done = new CountDownLatch(1);

  private Managed(int[] numbers) {
    count = numbers[0];
    size = numbers[1];
    longKeys = numbers[2] != 0;
    threads = numbers[3];
    retries = numbers[4] != 0;
    level = LEVELS[numbers[5]];
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    for (String address = ORDERS.readLine(); address != null; address = ORDERS.readLine()) {
      String[] numbers = ORDERS.readLine().split(" ");
      Managed end = new Managed(Arrays.stream(numbers).mapToInt(Integer::parseInt).toArray());
      try (TuoweiRuntime runtime = TuoweiRuntime.builder().set("registry-address", address).build()) {
        if (arguments[0].equals("send")) {
          end.send(runtime);
        } else {
          end.consume(runtime);
        }
      }
      System.out.println(end.errors);
    }
  }

  private static void waitForStart() throws IOException {
    System.out.println("ready");
    ORDERS.readLine();
  }

  private void send(TuoweiRuntime runtime) throws IOException {
    String format = longKeys ? "%0200d" : "%08d";
    String[] keys = IntStream.range(0, KEY_COUNT).mapToObj(format::formatted).toArray(String[]::new);
    waitForStart();
    List<CompletableFuture<Void>> shares = IntStream.range(0, threads).mapToObj(first -> CompletableFuture
        .runAsync(() -> sendShare(runtime, keys, first), share -> new Thread(share).start())).toList();
    shares.forEach(CompletableFuture::join);
  }

  private void sendShare(TuoweiRuntime runtime, String[] keys, int first) {
    byte[] payload = new byte[size];
    for (int number = first; number < count; number += threads) {
      sendOne(runtime, keys[number % KEY_COUNT], payload, number);
    }
  }

  private void sendOne(TuoweiRuntime runtime, String key, byte[] payload, long number) {
    if (size != 0) {
      ByteBuffer.wrap(payload).putLong(0, number).putLong(size - Long.BYTES, ~number);
    }
    Message.Builder message = Message.builder().event("bench.created").businessKey(key).payload(payload);
    if (longKeys) {
      message.header("a", HEADER).header("b", HEADER).header("c", HEADER).header("d", HEADER);
    }
    if (!runtime.send(message.build(), level)) {
      errors.incrementAndGet();
    }
  }

  private void consume(TuoweiRuntime runtime) throws IOException, InterruptedException {
    runtime.registerEndpoint(TuoweiEndpoint.builder().group("bench").subscribeEvents("bench.*")
        .concurrencyLimit(threads).handler(this::handle).build());
    waitForStart();
    done.await();
  }

  private HandlerResult handle(MessageContext context) {
    ByteBuffer payload = ByteBuffer.wrap(context.getPayload(byte[].class));
    if (size != 0) {
      long number = payload.getLong(0);
      if (retries && number % RETRY_EVERY == 0 && context.getRetryCount() == 0) {
        return HandlerResult.retryAfter(1);
      }
      int key = (int) (number % KEY_COUNT);
      if (number != next[key] || payload.getLong(size - Long.BYTES) != ~number) {
        errors.incrementAndGet();
      }
      next[key] = number + KEY_COUNT;
    }
    if ((threads == 1 ? ++receivedInTurn : received.incrementAndGet()) == count) {
      done.countDown();
    }
    return HandlerResult.success();
  }
}
