import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import org.rocksdb.*;

/**
 * Times puts and gets on a tuned RocksDB: Bloom filters in its tables and memtables, and a cache that holds
 * everything. It knows nothing of Skipstone. Run it with {@code ./dev example rocksjava}.
 */
public final class Lookups {
  private static final int GETS = 2_000_000;

  /** Keys with even numbers are stored. */
  private static byte[] key(long number) {
    return ByteBuffer.allocate(16).putLong(number * 0x9e3779b97f4a7c15L).putLong(number).array();
  }

  private static int get(RocksDB db, int keys, int parity) throws RocksDBException {
    SplittableRandom random = new SplittableRandom(1);
    int found = 0;
    for (int i = 0; i < GETS; i++) {
      found += db.get(key(2L * random.nextInt(keys) + parity)) == null ? 0 : 1;
    }
    return found;
  }

  private static void printTime(String name, long started) {
    System.out.println("seconds " + (System.nanoTime() - started) / 1e9 + " " + name);
  }

  public static void main(String[] arguments) throws RocksDBException, InterruptedException {
    RocksDB.loadLibrary();
    int keys = Integer.parseInt(arguments[1]);
    BlockBasedTableConfig tables =
        new BlockBasedTableConfig().setFilterPolicy(new BloomFilter(10)).setBlockCache(new LRUCache(2L << 30));
    try (Options options = new Options()
            .setCreateIfMissing(true)
            .setWriteBufferSize(16 << 20)
            .setMaxBytesForLevelBase(64 << 20)
            .setMemtablePrefixBloomSizeRatio(0.02)
            .setMemtableWholeKeyFiltering(true)
            .setTableFormatConfig(tables);
        RocksDB db = RocksDB.open(options, arguments[0] + "/db")) {
      long started = System.nanoTime();
      byte[] value = new byte[16];
      for (long number = 0; number < keys; number++) {
        db.put(key(2 * number), value);
      }
      while (db.getLongProperty("rocksdb.num-running-flushes") + db.getLongProperty("rocksdb.compaction-pending")
          + db.getLongProperty("rocksdb.num-running-compactions") > 0) {
        Thread.sleep(10);
      }
      printTime("puts, with their compactions", started);

      for (int parity = 0; parity < 2; parity++) {
        String name = parity == 0 ? "gets of present keys" : "gets of absent keys";
        // The first pass fills the cache, and lets the JVM compile the loop.
        get(db, keys, parity);
        started = System.nanoTime();
        int found = get(db, keys, parity);
        printTime(name, started);
        System.out.println("result " + name + ": " + found + " found");
      }
    }
  }
}
