package io.github.tuowei;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Memory that both sides of JNI can reach, so that a message crosses with no call to fetch an array. It holds
 * the payload and then the fields, but a send's event comes first. One that does not fit crosses as two
 * arrays.
 */
final class Window {
  static final int CAPACITY = 8192;

  final ByteBuffer bytes = ByteBuffer.allocateDirect(CAPACITY).order(ByteOrder.nativeOrder());
  final long address = Native.addressOf(bytes);

  private String event;
  private int eventSize;

  /** Starts a send. The last one's event is still there, and is usually the same. */
  FieldWriter afterEvent(String next) {
    if (!next.equals(event)) {
      event = null;
      FieldWriter writer = new FieldWriter(this, 0).text(next);
      if (writer.size() > CAPACITY) {
        return writer;
      }
      event = next;
      eventSize = writer.size();
    }
    return new FieldWriter(this, eventSize);
  }

  byte[] copyPayload() {
    return copy(Integer.BYTES, bytes.getInt(0));
  }

  byte[] copyFields(int size) {
    int start = Integer.BYTES + bytes.getInt(0);
    return copy(start, size - start);
  }

  private byte[] copy(int start, int size) {
    byte[] copy = new byte[size];
    bytes.get(start, copy);
    return copy;
  }
}
