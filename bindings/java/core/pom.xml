<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.tuowei</groupId>
    <artifactId>tuowei2-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>tuowei2-core</artifactId>
  <description>The Java client of tuowei2, with its native library inside</description>

  <properties>
    <!-- A Meson build folder, set up with -Djava=true. -->
    <tuowei2.build>${project.basedir}/../../../build</tuowei2.build>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson.version}</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>${tuowei2.build}/bindings/java</directory>
        <includes>
          <include>libtuowei2_jni.so</include>
        </includes>
        <targetPath>io/github/tuowei/${os.arch}</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-enforcer-plugin</artifactId>
        <version>3.5.0</version>
        <executions>
          <execution>
            <goals>
              <goal>enforce</goal>
            </goals>
            <configuration>
              <rules>
                <requireFilesSize>
                  <files>
                    <file>${tuowei2.build}/bindings/java/libtuowei2_jni.so</file>
                  </files>
                  <minsize>1</minsize>
                  <maxsize>1000000000</maxsize>
                  <message>The native library is not built: run scripts/build-jars</message>
                </requireFilesSize>
              </rules>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>-Xcheck:jni -XX:TieredStopAtLevel=1</argLine>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <systemPropertyVariables>
            <tuowei2.build>${tuowei2.build}</tuowei2.build>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
