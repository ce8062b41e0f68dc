package io.github.tuowei.spring;

import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiException;
import io.github.tuowei.TuoweiRuntime;
import io.github.tuowei.TuoweiSubscription;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.SmartLifecycle;

/** Handlers start once every bean is ready, and have finished before any bean is destroyed. */
final class EndpointLifecycle implements SmartLifecycle {
  private final TuoweiRuntime runtime;
  private final ObjectProvider<TuoweiEndpoint> endpoints;
  private final List<TuoweiSubscription> subscriptions = new ArrayList<>();
  private volatile boolean running;

  EndpointLifecycle(TuoweiRuntime runtime, ObjectProvider<TuoweiEndpoint> endpoints) {
    this.runtime = runtime;
    this.endpoints = endpoints;
  }

  @Override
  public synchronized void start() {
    try {
      endpoints.orderedStream().forEach(endpoint -> subscriptions.add(runtime.registerEndpoint(endpoint)));
    } catch (RuntimeException failure) {
      stop();
      throw failure;
    }
    running = true;
  }

  @Override
  public synchronized void stop() {
    for (TuoweiSubscription subscription : subscriptions) {
      try {
        subscription.close();
      } catch (TuoweiException failure) {
        System.getLogger("tuowei2").log(Level.ERROR, failure.getMessage());
      }
    }
    subscriptions.clear();
    running = false;
  }

  @Override
  public boolean isRunning() {
    return running;
  }
}
