package io.github.tuowei.spring;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.tuowei.TuoweiEndpoint;
import io.github.tuowei.TuoweiRuntime;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** Makes a TuoweiRuntime from the application's tuowei2 keys, and registers every TuoweiEndpoint bean. */
@AutoConfiguration
public class TuoweiAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean
  TuoweiRuntime tuoweiRuntime(Environment environment, ObjectProvider<ObjectMapper> mapper) {
    TuoweiRuntime.Builder builder = TuoweiRuntime.builder().objectMapper(mapper.getIfUnique());
    Settings.of(environment).forEach(builder::set);
    return builder.build();
  }

  @Bean
  EndpointLifecycle tuoweiEndpointLifecycle(TuoweiRuntime runtime, ObjectProvider<TuoweiEndpoint> endpoints) {
    return new EndpointLifecycle(runtime, endpoints);
  }
}
