import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.rocksdb.*;

/**
 * Opens a database in each way that RocksJava has, and prints every answer of its reads. Standard error gets a
 * line for each kind of read that the gate answered. One database is still open at exit.
 */
public final class Opens {
  private static final int KEYS = 2000;

  private interface Reads {
    void run() throws RocksDBException;
  }

  private static byte[] key(int index) {
    return ("key" + (100000 + index)).getBytes(UTF_8);
  }

  private static String text(byte[] value) {
    return value == null ? "-" : new String(value, UTF_8);
  }

  /** Stores the even keys, some in a table and some in the memtable, and then deletes a few. */
  private static void fill(RocksDB db, ColumnFamilyHandle family) throws RocksDBException {
    for (int i = 0; i < KEYS; i += 2) {
      db.put(family, key(i), ("value" + i).getBytes(UTF_8));
      if (i == KEYS - 200) {
        db.flush(new FlushOptions(), family);
      }
    }
    db.delete(family, key(10));
  }

  private static long rejected(RocksDB db) {
    try {
      return db.getLongProperty("skipstone.gate-rejected");
    } catch (RocksDBException onStock) {
      return 0;
    }
  }

  private static void report(String name, RocksDB db, Reads reads) throws RocksDBException {
    long before = rejected(db);
    System.out.println(name);
    reads.run();
    if (rejected(db) - before > KEYS * 0.45 && !db.getProperty("skipstone.stats").isEmpty()) {
      System.err.println("gated " + name);
    }
  }

  private static void read(String name, RocksDB db, ColumnFamilyHandle family) throws RocksDBException {
    List<byte[]> keys = IntStream.range(0, KEYS).mapToObj(Opens::key).toList();
    report(name + " get", db, () -> {
      for (byte[] key : keys) {
        System.out.println(text(db.get(family, key)));
      }
    });
    report(name + " batch", db, () -> {
      List<ColumnFamilyHandle> families = keys.stream().map(key -> family).toList();
      db.multiGetAsList(families, keys).forEach(value -> System.out.println(text(value)));
    });
    try (Slice end = new Slice(key(KEYS - 100));
        ReadOptions bounded = new ReadOptions().setIterateUpperBound(end);
        RocksIterator row = db.newIterator(family, bounded)) {
      for (row.seek(key(5)); row.isValid(); row.next()) {
        System.out.println(text(row.key()) + "=" + text(row.value()));
      }
      row.status();
    }
  }

  private static void fillAndRead(String name, RocksDB db) throws RocksDBException {
    fill(db, db.getDefaultColumnFamily());
    read(name, db, db.getDefaultColumnFamily());
  }

  /** The transaction must see its own write of a key that the database lacks. */
  private static void transact(String name, RocksDB db, Transaction transaction) throws RocksDBException {
    try (transaction; ReadOptions reading = new ReadOptions()) {
      transaction.put(key(1), "own".getBytes(UTF_8));
      report(name + " transaction", db, () -> {
        for (int i = 0; i < KEYS; i++) {
          System.out.println(text(transaction.getForUpdate(reading, key(i), true)));
        }
      });
      transaction.commit();
    }
    System.out.println(text(db.get(key(1))));
  }

  public static void main(String[] arguments) throws RocksDBException {
    RocksDB.loadLibrary();
    String folder = arguments[0];
    BlockBasedTableConfig tables = new BlockBasedTableConfig().setFilterPolicy(new BloomFilter(10));
    Options options = new Options().setCreateIfMissing(true).setCreateMissingColumnFamilies(true);
    options.setTableFormatConfig(tables).setStatistics(new Statistics());

    try (RocksDB db = RocksDB.open(options, folder + "/plain")) {
      fillAndRead("plain", db);
    }
    try (RocksDB db = RocksDB.openReadOnly(options, folder + "/plain")) {
      read("read-only", db, db.getDefaultColumnFamily());
    }
    try (TtlDB db = TtlDB.open(options, folder + "/ttl", 3600, false)) {
      fillAndRead("ttl", db);
    }
    try (TransactionDB db = TransactionDB.open(options, new TransactionDBOptions(), folder + "/locking")) {
      fillAndRead("locking", db);
      transact("locking", db, db.beginTransaction(new WriteOptions()));
    }
    try (OptimisticTransactionDB db = OptimisticTransactionDB.open(options, folder + "/optimistic")) {
      fillAndRead("optimistic", db);
      transact("optimistic", db, db.beginTransaction(new WriteOptions()));
    }

    List<ColumnFamilyDescriptor> families = List.of(
        new ColumnFamilyDescriptor(RocksDB.DEFAULT_COLUMN_FAMILY), new ColumnFamilyDescriptor(key(0)));
    List<ColumnFamilyHandle> handles = new ArrayList<>();
    RocksDB db = RocksDB.open(new DBOptions(options), folder + "/families", families, handles);
    ColumnFamilyHandle created = db.createColumnFamily(new ColumnFamilyDescriptor(key(1)));
    fill(db, handles.get(1));
    read("opened family", db, handles.get(1));
    fill(db, created);
    read("created family", db, created);
  }
}
