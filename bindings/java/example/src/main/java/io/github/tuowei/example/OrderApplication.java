package io.github.tuowei.example;

import io.github.tuowei.HandlerResult;
import io.github.tuowei.Message;
import io.github.tuowei.SendOptions;
import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiRuntime;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Places one order when it starts, and then serves order.created until it is stopped. */
@SpringBootApplication(proxyBeanMethods = false)
public class OrderApplication {
  private static final Logger LOG = LoggerFactory.getLogger(OrderApplication.class);

  record Order(String item, int quantity) {}

  public static void main(String[] arguments) {
    SpringApplication.run(OrderApplication.class, arguments);
  }

  /** Its instance-name in application.yaml puts it in the group order-service. */
  @Bean
  TuoweiEndpoint orders() {
    return TuoweiEndpoint.builder()
        .subscribeEvents("order.created")
        .concurrencyLimit(50)
        .rateLimit(300)
        .handler(context -> {
          Order order = context.getPayload(Order.class);
          return HandlerResult.success("reserved " + order.quantity() + " x " + order.item());
        })
        .onDeadLetter(letter -> LOG.warn("gave up on message {}", letter.getMessageId()))
        .build();
  }

  @Bean
  ApplicationRunner firstOrder(TuoweiRuntime runtime) {
    return arguments -> {
      Message message =
          Message.builder().event("order.created").businessKey("ORD-1").payload(new Order("mug", 2)).build();
      LOG.info("the first order was handled: {}", runtime.send(message, SendOptions.SYNC));
    };
  }
}
