import io.github.tuowei.HandlerResult;
import io.github.tuowei.Message;
import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiRuntime;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;

/** Takes the arguments of examples/c/managed.c, and does the same. */
final class Peer {
  public static void main(String[] arguments) throws InterruptedException {
    try (TuoweiRuntime runtime = TuoweiRuntime.create()) {
      if (arguments[0].equals("send")) {
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
            .map(line -> line.split(" ", 2))
            .forEach(words -> runtime.send(
                Message.builder().event(arguments[1]).businessKey(words[0]).payload(words[1]).build()));
        return;
      }
      PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
      CountDownLatch left = new CountDownLatch(Integer.parseInt(arguments[3]));
      runtime.registerEndpoint(TuoweiEndpoint.builder()
          .group(arguments[1]).subscribeEvents(arguments[2]).concurrencyLimit(4)
          .handler(context -> {
            out.println(context.getBusinessKey() + " " + context.getPayload(String.class));
            left.countDown();
            return HandlerResult.success();
          }).build());
      left.await();
    }
  }
}
