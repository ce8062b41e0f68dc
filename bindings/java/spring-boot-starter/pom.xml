<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.tuowei</groupId>
    <artifactId>tuowei2-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>tuowei2-spring-boot-starter</artifactId>
  <description>Configures tuowei2 from a Spring Boot application's keys, and registers its endpoint beans</description>

  <dependencies>
    <dependency>
      <groupId>io.github.tuowei</groupId>
      <artifactId>tuowei2-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter</artifactId>
      <version>${spring-boot.version}</version>
    </dependency>
  </dependencies>
</project>
