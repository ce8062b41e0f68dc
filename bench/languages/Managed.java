import io.github.tuowei.HandlerResult;
import io.github.tuowei.Message;
import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiRuntime;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/** One end of the `managed` row: 128 B and 10,000 keys, each message sent singly. compare.py drives it. */
final class Managed {
  private static final int SIZE = 128;
  private static final int KEYS = 10_000;
  private static final BufferedReader ORDERS =
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

  private long received;
  private long errors;

  public static void main(String[] arguments) throws IOException, InterruptedException {
    for (String address = ORDERS.readLine(); address != null; address = ORDERS.readLine()) {
      long count = Long.parseLong(ORDERS.readLine());
      try (TuoweiRuntime runtime = TuoweiRuntime.builder().set("registry-address", address).build()) {
        boolean sending = arguments[0].equals("send");
        System.out.println(sending ? send(runtime, count) : new Managed().consume(runtime, count));
      }
    }
  }

  private static void waitForStart() throws IOException {
    System.out.println("ready");
    ORDERS.readLine();
  }

  private static long send(TuoweiRuntime runtime, long count) throws IOException {
    String[] keys = IntStream.range(0, KEYS).mapToObj("%08d"::formatted).toArray(String[]::new);
    byte[] payload = new byte[SIZE];
    ByteBuffer stamp = ByteBuffer.wrap(payload);
    waitForStart();
    for (long number = 0; number < count; number++) {
      stamp.putLong(0, number).putLong(SIZE - Long.BYTES, ~number);
      String key = keys[(int) (number % KEYS)];
      runtime.send(Message.builder().event("bench.created").businessKey(key).payload(payload).build());
    }
    runtime.flush();
    return 0;
  }

  /** Returns how many were damaged or out of order. */
  private long consume(TuoweiRuntime runtime, long count) throws IOException, InterruptedException {
    long[] next = IntStream.range(0, KEYS).asLongStream().toArray();
    CountDownLatch done = new CountDownLatch(1);
    TuoweiEndpoint.Builder endpoint = TuoweiEndpoint.builder().group("bench").subscribeEvents("bench.*");
    runtime.registerEndpoint(endpoint.handler(context -> {
      ByteBuffer payload = ByteBuffer.wrap(context.getPayload(byte[].class));
      long number = payload.getLong(0);
      int key = (int) (number % KEYS);
      errors += number == next[key] && payload.getLong(SIZE - Long.BYTES) == ~number ? 0 : 1;
      next[key] = number + KEYS;
      if (++received == count) {
        done.countDown();
      }
      return HandlerResult.success();
    }).build());
    waitForStart();
    done.await();
    return errors;
  }
}
