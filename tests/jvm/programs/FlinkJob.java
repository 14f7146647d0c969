import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Copies one topic to another in upper case, and reports through OpenLineage's listener. */
public class FlinkJob {
  public static class Upper implements MapFunction<String, String> {
    @Override
    public String map(String value) {
      return value.toUpperCase();
    }
  }

  public static void main(String[] args) throws Exception {
    String url = args[0], namespace = args[1], bootstrap = args[2], from = args[3], to = args[4], port = args[5];

    Configuration settings = new Configuration();
    settings.setString("execution.job-status-changed-listeners",
        "io.openlineage.flink.listener.OpenLineageJobStatusChangedListenerFactory");
    settings.setString("openlineage.transport.type", "http");
    settings.setString("openlineage.transport.url", url);
    settings.setString("openlineage.job.namespace", namespace);
    settings.setString("openlineage.trackingIntervalInSeconds", "2");
    // Without it, a finished job sends no closing event.
    settings.setString("openlineage.enableDetachedJobTracking", "true");
    settings.setString("restart-strategy.type", "none");
    settings.setString("rest.port", port);
    settings.setString("rest.bind-port", port);
    for (String host : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(host, "127.0.0.1");
    }

    KafkaSource<String> source = KafkaSource.<String>builder()
        .setBootstrapServers(bootstrap)
        .setTopics(from)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(OffsetsInitializer.latest())
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
    KafkaSink<String> sink = KafkaSink.<String>builder()
        .setBootstrapServers(bootstrap)
        .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
            .setTopic(to)
            .setValueSerializationSchema(new SimpleStringSchema())
            .build())
        .build();

    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    flink.setParallelism(1);
    flink.enableCheckpointing(1000);
    flink.fromSource(source, WatermarkStrategy.noWatermarks(), "clicks").map(new Upper()).sinkTo(sink);
    flink.execute("Upper Clicks");
  }
}
