package io.github.tuowei;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Reads what native/fields.hpp writes. */
final class FieldReader {
  private static final VarHandle INT =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.nativeOrder());
  private static final VarHandle LONG =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

  private final byte[] fields;
  private int at;

  FieldReader(byte[] fields, int at) {
    this.fields = fields;
    this.at = at;
  }

  boolean done() {
    return at == fields.length;
  }

  long number() {
    at += Long.BYTES;
    return (long) LONG.get(fields, at - Long.BYTES);
  }

  byte[] bytes() {
    int start = skip();
    return Arrays.copyOfRange(fields, start, at);
  }

  String text() {
    int start = skip();
    return new String(fields, start, at - start, UTF_8);
  }

  /** Passes a run of bytes, and returns where it started. */
  int skip() {
    int start = at + Integer.BYTES;
    at = start + (int) INT.get(fields, at);
    return start;
  }
}
