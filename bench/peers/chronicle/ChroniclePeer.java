import java.util.concurrent.locks.LockSupport;
import net.openhft.chronicle.bytes.Bytes;
import net.openhft.chronicle.queue.ChronicleQueue;
import net.openhft.chronicle.queue.ExcerptAppender;
import net.openhft.chronicle.queue.ExcerptTailer;
import net.openhft.chronicle.queue.RollCycles;
import net.openhft.chronicle.wire.DocumentContext;
import net.openhft.chronicle.wire.WireType;

/**
 * `managed` on Chronicle Queue: an appender of raw bytes in one process, and a tailer in another. Each round ends
 * with a message numbered 0, which the receiver answers with its counts. All rounds but the last only warm the JVM.
 */
public final class ChroniclePeer {
  private static final int WARM_ROUNDS = 20;
  private static final long WARM_COUNT = 100_000;
  private static final long COUNT = 2_000_000;

  private final ExcerptAppender out;
  private final ExcerptTailer in;
  private final int size;
  private final Bytes<?> body;
  private long errors;

  private ChroniclePeer(ChronicleQueue ours, ChronicleQueue theirs, int size) {
    this.size = size;
    out = ours.createAppender();
    in = theirs.createTailer();
    body = Bytes.allocateDirect(size).writeSkip(size);
  }

  public static void main(String[] arguments) throws Exception {
    int size = Integer.parseInt(arguments[2]);
    String folder = arguments[5];
    try (ChronicleQueue there = open(folder + "/there");
        ChronicleQueue back = open(folder + "/back")) {
      if (arguments[0].equals("send")) {
        new ChroniclePeer(there, back, size).lead(arguments[3], folder);
      } else {
        new ChroniclePeer(back, there, size).follow();
      }
    }
  }

  private static ChronicleQueue open(String folder) {
    return ChronicleQueue.singleBuilder(folder)
        .wireType(WireType.BINARY_LIGHT)
        .rollCycle(RollCycles.FAST_DAILY)
        .blockSize(1L << 30)
        .build();
  }

  private void publish(long number) {
    body.writeLong(0, number);
    body.writeLong(size - 8, ~number);
    out.writeBytes(body);
  }

  /** Waits for the next message, checks its ends, and returns its number. */
  private long receive() {
    for (; ; ) {
      try (DocumentContext document = in.readingDocument()) {
        if (document.isPresent()) {
          Bytes<?> bytes = document.wire().bytes();
          long start = bytes.readPosition();
          long number = bytes.readLong(start);
          if (bytes.readRemaining() != size || bytes.readLong(start + size - 8) != ~number) ++errors;
          return number;
        }
      }
      LockSupport.parkNanos(50_000); // Lets the appender get ahead, so that they do not fight for a cache line.
    }
  }

  private void follow() {
    for (int round = 0; round <= WARM_ROUNDS; ++round) {
      publish(receiveRound());
      publish(errors);
    }
  }

  private long receiveRound() {
    long received = 0;
    for (long number; (number = receive()) != 0; ) {
      if (number != ++received) ++errors;
    }
    return received;
  }

  private void lead(String row, String folder) throws Exception {
    for (int round = 0; round < WARM_ROUNDS; ++round) runRound(WARM_COUNT);
    new ProcessBuilder(System.getenv("SETTLE"), folder, "400").inheritIO().start().waitFor();
    long began = System.nanoTime();
    long received = runRound(COUNT);
    double seconds = (System.nanoTime() - began) / 1e9;
    System.out.printf(
        "{\"name\":\"%s\",\"sent\":%s,\"received\":%s,\"errors\":%s,\"per_second\":%s}%n",
        row, COUNT, received, errors, Math.round(COUNT / seconds));
  }

  private long runRound(long count) {
    for (long number = 1; number <= count; ++number) publish(number);
    publish(0);
    long received = receive();
    long theirErrors = receive();
    errors += theirErrors + (received == count ? 0 : 1);
    return received;
  }
}
