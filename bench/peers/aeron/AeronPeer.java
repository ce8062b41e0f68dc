import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.Subscription;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.ArchivingMediaDriver;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.codecs.SourceLocation;
import io.aeron.archive.status.RecordingPos;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.FragmentHandler;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.LongSupplier;
import org.agrona.DirectBuffer;
import org.agrona.MutableDirectBuffer;
import org.agrona.concurrent.BackoffIdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;
import org.agrona.concurrent.status.CountersReader;

/**
 * The direct rows on Aeron IPC, and `managed` with Aeron Archive. The receiver's process also runs the driver and
 * the archive. Each round ends with a short message, which the receiver answers with its counts once all before it
 * is recorded. All rounds but the last only warm the JVM.
 */
public final class AeronPeer {
  private static final int COUNTS_BYTES = 16;
  private static final int STOP_BYTES = 8;
  private static final int BATCH = 4096;

  private final ExclusivePublication out;
  private final Image in;
  private final int size;
  private final boolean roundTrips;
  private final UnsafeBuffer body;
  private final BufferClaim claim = new BufferClaim();

  private LongSupplier recordedPosition = () -> Long.MAX_VALUE;
  private long received;
  private long errors;
  private boolean hasCounts;
  private boolean stopped;
  private long answeredAt;

  private AeronPeer(Aeron aeron, boolean sends, boolean roundTrips, int size) {
    this.size = size;
    this.roundTrips = roundTrips;
    body = new UnsafeBuffer(ByteBuffer.allocateDirect(size));
    out = aeron.addExclusivePublication("aeron:ipc", sends ? 1 : 2);
    Subscription subscription = aeron.addSubscription("aeron:ipc", sends ? 2 : 1);
    while (!out.isConnected() || subscription.hasNoImages()) Thread.yield();
    in = subscription.imageAtIndex(0);
  }

  public static void main(String[] arguments) throws Exception {
    boolean sends = arguments[0].equals("send");
    String folder = arguments[4] + "/driver";
    String archive = arguments[1].equals("journal") ? arguments[5] : null;
    try (AutoCloseable driver = sends ? null : launchDriver(folder, archive);
        Aeron aeron = Aeron.connect(new Aeron.Context().aeronDirectoryName(folder).driverTimeoutMs(30_000))) {
      AeronPeer peer = new AeronPeer(aeron, sends, arguments[1].equals("latency"), Integer.parseInt(arguments[2]));
      if (sends) {
        peer.lead(arguments[3], archive);
      } else {
        if (archive != null) peer.record(aeron);
        peer.follow();
      }
    }
  }

  private static AutoCloseable launchDriver(String folder, String archive) {
    MediaDriver.Context driver =
        new MediaDriver.Context()
            .aeronDirectoryName(folder)
            .threadingMode(ThreadingMode.SHARED)
            .sharedIdleStrategy(new BackoffIdleStrategy());
    if (archive == null) return MediaDriver.launch(driver);
    return ArchivingMediaDriver.launch(
        driver,
        new Archive.Context()
            .aeronDirectoryName(folder)
            .archiveDirectoryName(archive)
            .threadingMode(ArchiveThreadingMode.SHARED)
            .controlChannelEnabled(false)
            .archiveClientContext(archiveClient())
            .replicationChannel("aeron:udp?endpoint=127.0.0.1:0")); // Required, and never opened.
  }

  private static AeronArchive.Context archiveClient() {
    return new AeronArchive.Context().controlRequestChannel("aeron:ipc").controlResponseChannel("aeron:ipc");
  }

  /** The recording joins where this end stands, at the start, because it has read nothing yet. */
  private void record(Aeron aeron) {
    AeronArchive.connect(archiveClient().aeron(aeron)).startRecording("aeron:ipc", 1, SourceLocation.LOCAL);
    CountersReader counters = aeron.countersReader();
    int found;
    while ((found = RecordingPos.findCounterIdBySession(counters, in.sessionId(), Aeron.NULL_VALUE)) < 0) {
      Thread.yield();
    }
    int counter = found;
    recordedPosition = () -> counters.getCounterValue(counter);
  }

  /** On two cores, a stream that spins starves the driver. */
  private void idle() {
    if (!roundTrips) Thread.yield();
  }

  private void claim(int bytes) {
    while (out.tryClaim(bytes, claim) < 0) Thread.yield();
  }

  private void publish(long number) {
    claim(size);
    MutableDirectBuffer buffer = claim.buffer();
    int offset = claim.offset();
    buffer.putBytes(offset, body, 0, size);
    buffer.putLong(offset, number);
    buffer.putLong(offset + size - 8, ~number);
    claim.commit();
  }

  private void publishCounts() {
    claim(COUNTS_BYTES);
    claim.buffer().putLong(claim.offset(), received);
    claim.buffer().putLong(claim.offset() + 8, errors);
    claim.commit();
  }

  private void check(DirectBuffer buffer, int offset) {
    ++received;
    if (buffer.getLong(offset) != received || buffer.getLong(offset + size - 8) != ~received) ++errors;
  }

  private void follow() {
    FragmentHandler handler =
        (buffer, offset, length, header) -> {
          if (length == size) {
            check(buffer, offset);
            if (roundTrips) publish(received);
          } else {
            stopped = length == STOP_BYTES;
            while (!stopped && recordedPosition.getAsLong() < header.position()) Thread.yield();
            if (!stopped) publishCounts();
            received = 0;
          }
        };
    while (!stopped) pollForAWhile(handler);
    while (!in.isEndOfStream() && !in.isClosed()) Thread.yield();
  }

  /** A method of its own, so that it is compiled whole and not only in mid-loop. */
  private void pollForAWhile(FragmentHandler handler) {
    for (int round = 0; round < 256 && !stopped; ++round) {
      if (in.poll(handler, BATCH) == 0) idle();
    }
  }

  private final FragmentHandler onAnswer = this::takeAnswer;

  private void takeAnswer(DirectBuffer buffer, int offset, int length, io.aeron.logbuffer.Header header) {
    answeredAt = System.nanoTime();
    if (length == size) {
      check(buffer, offset);
    } else {
      received = buffer.getLong(offset);
      errors += buffer.getLong(offset + 8);
      hasCounts = true;
    }
  }

  private void lead(String row, String archive) throws Exception {
    long[] times = new long[roundTrips ? 1_000_000 : 0];
    // A longer recording would fill the page cache, and time the kernel's writeback.
    long nanoseconds = archive == null ? 500_000_000 : 250_000_000;
    for (int round = 0; round < 20; ++round) runRound(archive == null ? 50_000_000 : 25_000_000, times);
    if (archive != null) new ProcessBuilder(System.getenv("SETTLE"), archive, "800").inheritIO().start().waitFor();
    long began = System.nanoTime();
    long sent = runRound(nanoseconds, times);
    double seconds = (answeredAt - began) / 1e9;

    String figures = "\"per_second\":" + Math.round(sent / seconds);
    if (roundTrips) {
      int count = (int) sent;
      Arrays.sort(times, 0, count);
      figures =
          "\"p50_ns\":" + times[count / 2] + ",\"p99_ns\":" + times[(int) (sent * 99 / 100)]
              + ",\"p999_ns\":" + times[(int) (sent * 999 / 1000)];
    }
    if (received != sent) ++errors;
    System.out.println(
        "{\"name\":\"" + row + "\",\"sent\":" + sent + ",\"received\":" + received + ",\"errors\":" + errors
            + "," + figures + "}");
    claim(STOP_BYTES); // Last, because the driver goes with the receiver.
    claim.commit();
  }

  private long runRound(long nanoseconds, long[] times) {
    long end = System.nanoTime() + nanoseconds;
    long sent = 0;
    received = 0;
    while (System.nanoTime() < end && (!roundTrips || sent < times.length)) {
      sent = roundTrips ? askSome(sent, times) : sendSome(sent);
    }
    hasCounts = false;
    publishCounts();
    while (!hasCounts) {
      if (in.poll(onAnswer, 1) == 0) idle();
    }
    return sent;
  }

  private long sendSome(long sent) {
    for (int count = 0; count < BATCH; ++count) publish(++sent);
    return sent;
  }

  private long askSome(long sent, long[] times) {
    for (int count = 0; count < 1000; ++count) {
      long askedAt = System.nanoTime();
      publish(++sent);
      while (received < sent) in.poll(onAnswer, 1);
      times[(int) sent - 1] = answeredAt - askedAt;
    }
    return sent;
  }
}
