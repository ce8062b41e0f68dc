package io.github.tuowei;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** What a sender learns: the trace id, from STORED on the id and counts, and with SYNC the rest. */
public record SendResult(long messageId, String traceId, int targetCount, int liveCount, boolean duplicate,
    Duration processingTime, List<Outcome> outcomes) {

  /** What became of the message in one group. */
  public enum Fate { ACKED, DEAD, DROPPED }

  /** One group's answer. The bytes are the reply of an ack, or else the reason. */
  public record Outcome(String group, Fate fate, byte[] bytes) {
    public String text() {
      return new String(bytes, UTF_8);
    }
  }

  /** Whether it had a target group, and every one acked it. */
  public boolean isAcked() {
    return !outcomes.isEmpty() && outcomes.stream().allMatch(outcome -> outcome.fate() == Fate.ACKED);
  }

  static SendResult decode(byte[] fields) {
    FieldReader reader = new FieldReader(fields, 0);
    return new SendResult(reader.number(), reader.text(), (int) reader.number(), (int) reader.number(),
        reader.number() != 0, Duration.ofNanos(reader.number()), outcomes(reader));
  }

  private static List<Outcome> outcomes(FieldReader reader) {
    List<Outcome> outcomes = new ArrayList<>();
    while (!reader.done()) {
      outcomes.add(new Outcome(reader.text(), Fate.values()[(int) reader.number() - 1], reader.bytes()));
    }
    return List.copyOf(outcomes);
  }
}
