package io.github.tuowei;

import static java.util.Objects.requireNonNull;

import java.lang.System.Logger.Level;

/** Runs one endpoint's callbacks, on the library's threads. */
final class Dispatcher {
  private final TuoweiEndpoint endpoint;
  private final Payloads payloads;
  private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();

  Dispatcher(TuoweiEndpoint endpoint, Payloads payloads) {
    this.endpoint = endpoint;
    this.payloads = payloads;
  }

  /** True for a plain ack. Any other result has been given to the library. */
  boolean deliver(byte[] fields, long delivery) {
    adoptThread();
    MessageContext context = new MessageContext(fields, payloads, delivery);
    try {
      HandlerResult result = requireNonNull(endpoint.handler.handle(context), "the handler returned null");
      if (result == HandlerResult.success()) {
        return true;
      }
      result.giveTo(delivery, payloads);
    } catch (Throwable failure) {
      Native.LOG.log(Level.ERROR, "the handler failed on message " + context.getMessageId(), failure);
      HandlerResult result = failure instanceof UndecodablePayloadException
          ? HandlerResult.fatal(failure.getMessage())
          : HandlerResult.retry(failure.toString());
      result.giveTo(delivery, payloads);
    } finally {
      context.end();
    }
    return false;
  }

  void deadLetter(byte[] fields) {
    adoptThread();
    FieldReader reader = new FieldReader(fields, 0);
    try {
      endpoint.onDeadLetter.accept(new DeadLetter(reader.number(), reader.text(), reader.rest(), payloads));
    } catch (RuntimeException failure) {
      Native.LOG.log(Level.ERROR, "onDeadLetter failed", failure);
    }
  }

  /** A native thread has no class loader, and nothing that would clear an earlier handler's interrupt. */
  private void adoptThread() {
    Thread thread = Thread.currentThread();
    if (thread.getContextClassLoader() != classLoader) {
      thread.setContextClassLoader(classLoader);
      thread.setName("tuowei2-handler-" + thread.getId());
    }
    Thread.interrupted();
  }
}
