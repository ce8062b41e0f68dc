package io.github.tuowei;

import java.lang.System.Logger.Level;
import java.lang.ref.Reference;
import java.time.Duration;

/** A registered endpoint. Until it or its runtime is closed it runs, and keeps the virtual machine alive. */
public final class TuoweiSubscription implements AutoCloseable {
  private final TuoweiRuntime runtime;
  private final long handle;

  TuoweiSubscription(TuoweiRuntime runtime, long handle) {
    this.runtime = runtime;
    this.handle = handle;
    Native.CLEANER.register(this, () -> Native.freeSubscription(handle));
    Thread keeper = new Thread(this::keepAlive, "tuowei2-endpoint");
    keeper.setDaemon(false);
    keeper.start();
  }

  /** Waits until a supervisor has it. False if the time runs out. */
  public boolean awaitAttached(Duration timeout) {
    try {
      return Native.awaitAttached(handle, Native.nanos("the timeout", timeout));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Finishes running handlers, waits until their results are stored, and hands back the rest. */
  @Override
  public void close() {
    try {
      Native.closeSubscription(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private void keepAlive() {
    try {
      Native.awaitEnded(handle);
      Native.closeSubscription(handle); // Waits for the close that is under way to store the last results.
    } catch (TuoweiException failure) {
      Native.LOG.log(Level.DEBUG, "an endpoint has ended", failure); // The library has logged why.
    } finally {
      Reference.reachabilityFence(this);
      Reference.reachabilityFence(runtime);
    }
  }
}
