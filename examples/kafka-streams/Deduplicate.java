import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.state.*;
import org.rocksdb.Options;

/**
 * A Kafka Streams topology that drops repeated events, with the default settings of its RocksDB stores. It knows
 * nothing of Skipstone. Run it with {@code ./dev example kafka-streams}, or with {@code kafka-streams-tuned} to apply
 * {@link FilterEveryLevel}.
 *
 * <p>The test driver commits, and so flushes the stores, after every record. Each input record therefore stands for
 * the events of one commit interval.
 */
public final class Deduplicate {
  private static final int EVENTS_PER_COMMIT = 100_000;
  private static final Duration WINDOW = Duration.ofHours(1);

  /** Kafka Streams turns on {@code optimize_filters_for_hits}, which leaves the last level with no filters. */
  public static final class FilterEveryLevel implements RocksDBConfigSetter {
    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      options.setOptimizeFiltersForHits(false);
    }

    @Override
    public void close(String store, Options options) {}
  }

  /** Passes an event on if its id is new, and its device has sent nothing else in this window. */
  private static final class FirstOnly implements FixedKeyProcessor<Long, Long, Long> {
    private FixedKeyProcessorContext<Long, Long> context;
    private KeyValueStore<Long, Long> ids;
    private WindowStore<Long, Long> devices;
    long nanosInStores;

    @Override
    public void init(FixedKeyProcessorContext<Long, Long> context) {
      this.context = context;
      ids = context.getStateStore("ids");
      devices = context.getStateStore("devices");
    }

    @Override
    public void process(FixedKeyRecord<Long, Long> record) {
      long id = record.value();
      long device = Math.floorMod(id, 4_000_037L);
      long window = record.timestamp() - record.timestamp() % WINDOW.toMillis();
      long started = System.nanoTime();
      boolean isFirst = ids.putIfAbsent(id, record.timestamp()) == null && devices.fetch(device, window) == null;
      if (isFirst) {
        devices.put(device, id, window);
      }
      nanosInStores += System.nanoTime() - started;
      if (isFirst) {
        context.forward(record);
      }
    }
  }

  /** The ids of one commit interval: all of its own, and a ninth as many again of earlier ones. */
  private static List<Long> events(long interval) {
    long first = interval * EVENTS_PER_COMMIT;
    SplittableRandom random = new SplittableRandom(interval);
    return LongStream.range(first, first + EVENTS_PER_COMMIT)
        .flatMap(number -> number % 9 == 8 ? LongStream.of(number, random.nextLong(number)) : LongStream.of(number))
        .mapToObj(number -> number * 0x9e3779b97f4a7c15L)
        .toList();
  }

  public static void main(String[] arguments) {
    FirstOnly[] processor = new FirstOnly[1];
    StreamsBuilder builder = new StreamsBuilder();
    // There is no broker, and the test driver would keep the changelogs in memory.
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("ids"), Serdes.Long(), Serdes.Long())
            .withLoggingDisabled());
    builder.addStateStore(
        Stores.windowStoreBuilder(
                Stores.persistentWindowStore("devices", WINDOW.multipliedBy(2), WINDOW, false),
                Serdes.Long(),
                Serdes.Long())
            .withLoggingDisabled());
    builder.stream("intervals", Consumed.with(Serdes.Long(), Serdes.Long()))
        .flatMapValues(Deduplicate::events)
        .processValues(() -> processor[0] = new FirstOnly(), "ids", "devices")
        .to("first-events", Produced.with(Serdes.Long(), Serdes.Long()));

    Properties settings = new Properties();
    settings.put(StreamsConfig.STATE_DIR_CONFIG, arguments[0] + "/state");
    if (Boolean.getBoolean("filterEveryLevel")) {
      settings.put(StreamsConfig.ROCKSDB_CONFIG_SETTER_CLASS_CONFIG, FilterEveryLevel.class);
    }
    try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), settings)) {
      TestInputTopic<Long, Long> input =
          driver.createInputTopic("intervals", Serdes.Long().serializer(), Serdes.Long().serializer());
      TestOutputTopic<Long, Long> output =
          driver.createOutputTopic("first-events", Serdes.Long().deserializer(), Serdes.Long().deserializer());
      long count = 0;
      long digest = 0;
      for (long interval = 0; interval * EVENTS_PER_COMMIT < Long.parseLong(arguments[1]); interval++) {
        input.pipeInput(0L, interval, Duration.ofMinutes(2 * interval).toMillis());
        for (long id : output.readValuesToList()) {
          count++;
          digest = digest * 31 + id;
        }
      }
      System.out.println("result " + count + " events passed on, digest " + Long.toHexString(digest));
      System.out.println("seconds " + processor[0].nanosInStores / 1e9 + " in the stores' gets and puts");
    }
  }
}
