package io.github.tuowei;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Memory that both sides of JNI can reach, so that a message crosses with no call to fetch an array. It holds
 * the payload and then the fields. One that does not fit crosses as two arrays.
 */
final class Window {
  static final int CAPACITY = 8192;

  final ByteBuffer bytes = ByteBuffer.allocateDirect(CAPACITY).order(ByteOrder.nativeOrder());
  final long address = Native.addressOf(bytes);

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
