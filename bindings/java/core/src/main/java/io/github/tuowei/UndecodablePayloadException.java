package io.github.tuowei;

/** Out of a handler, this makes the message a dead letter at once. */
public final class UndecodablePayloadException extends RuntimeException {
  private static final long serialVersionUID = 1;

  UndecodablePayloadException(Class<?> type, Exception cause) {
    super("the payload cannot be decoded as " + type.getName() + ": " + cause.getMessage(), cause);
  }
}
