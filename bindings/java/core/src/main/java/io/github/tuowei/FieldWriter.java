package io.github.tuowei;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Writes what native/fields.hpp reads. */
final class FieldWriter {
  private ByteBuffer fields;
  private int size;

  /** For an array, which finish() gives. */
  FieldWriter() {
    fields = onHeap(128);
  }

  /** The window has it all, unless size() ends above its capacity. */
  FieldWriter(Window window) {
    fields = window.bytes;
  }

  FieldWriter number(long value) {
    reserve(Long.BYTES);
    fields.putLong(size, value);
    size += Long.BYTES;
    return this;
  }

  FieldWriter bytes(byte[] value) {
    reserve(Math.addExact(Integer.BYTES, value.length));
    fields.putInt(size, value.length);
    if (value.length != 0) {
      fields.put(size + Integer.BYTES, value);
    }
    size += Integer.BYTES + value.length;
    return this;
  }

  FieldWriter text(String value) {
    return bytes(value.isEmpty() ? Payloads.EMPTY : value.getBytes(UTF_8));
  }

  int size() {
    return size;
  }

  byte[] finish() {
    return Arrays.copyOf(fields.array(), size);
  }

  private void reserve(int more) {
    if (more > fields.capacity() - size) {
      fields = onHeap(Math.addExact(size + 256, more)).put(0, fields, 0, size);
    }
  }

  private static ByteBuffer onHeap(int capacity) {
    return ByteBuffer.allocate(capacity).order(ByteOrder.nativeOrder());
  }
}
