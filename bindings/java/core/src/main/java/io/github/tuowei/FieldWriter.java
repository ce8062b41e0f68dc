package io.github.tuowei;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** Writes what native/fields.hpp reads. */
final class FieldWriter {
  private byte[] fields;
  private int size;

  FieldWriter(int expectedSize) {
    fields = new byte[expectedSize];
  }

  FieldWriter number(long value) {
    reserve(Long.BYTES);
    FieldReader.LONG.set(fields, size, value);
    size += Long.BYTES;
    return this;
  }

  FieldWriter bytes(byte[] value) {
    reserve(Math.addExact(Integer.BYTES, value.length));
    FieldReader.INT.set(fields, size, value.length);
    System.arraycopy(value, 0, fields, size + Integer.BYTES, value.length);
    size += Integer.BYTES + value.length;
    return this;
  }

  FieldWriter text(String value) {
    return bytes(value.isEmpty() ? Payloads.EMPTY : value.getBytes(UTF_8));
  }

  byte[] finish() {
    return size == fields.length ? fields : Arrays.copyOf(fields, size);
  }

  private void reserve(int more) {
    if (more > fields.length - size) {
      fields = Arrays.copyOf(fields, Math.addExact(size + 256, more));
    }
  }
}
