package io.github.tuowei;

/** Runs on the library's threads, up to the endpoint's concurrencyLimit at once. */
@FunctionalInterface
public interface MessageHandler {
  /** An exception is logged, and is a retry. */
  HandlerResult handle(MessageContext context) throws Exception;
}
