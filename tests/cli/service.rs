//! A program on stock RocksDB, whose absent keys all go to one of its two column families.

use std::fs;
use std::time::Duration;

use rocksdb::{AsColumnFamilyRef, BlockBasedOptions, DB, Options, WaitForCompactOptions};

use crate::Shell;

pub const KEYS: u32 = 20_000;

pub fn key(index: u32) -> String {
    format!("key{index:07}")
}

/// `seen` has Bloom filters in three sorted runs, and the even keys. `rows` has the same keys, and no filter.
pub fn open(shell: &Shell) -> DB {
    let (mut options, mut table) = (Options::default(), BlockBasedOptions::default());
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_target_file_size_base(16 << 10);
    options.set_compression_type(rocksdb::DBCompressionType::None);
    options.enable_statistics();
    options.set_stats_dump_period_sec(1);
    let mut filtered = options.clone();
    table.set_bloom_filter(10.0, false);
    filtered.set_block_based_table_factory(&table);
    let db = DB::open_cf_with_opts(
        &options,
        shell.path("db"),
        [("seen", filtered), ("rows", options.clone())],
    )
    .unwrap();
    for family in ["seen", "rows"].map(|name| db.cf_handle(name).unwrap()) {
        // The first four flushes are compacted into one run, and the last two are small.
        for (first, step) in [(0, 4), (1, 4), (2, 4), (3, 4), (0, 40), (1, 40)] {
            (first..KEYS)
                .step_by(step)
                .for_each(|index| db.put_cf(&family, key(2 * index), "value").unwrap());
            db.flush_cf(&family).unwrap();
            db.wait_for_compact(&WaitForCompactOptions::default()).unwrap();
        }
    }
    db
}

/// Makes lookups, of which three quarters are absent keys in `seen`, and the rest present ones in `rows`.
pub fn serve(db: &DB) {
    let [seen, rows] = ["seen", "rows"].map(|name| db.cf_handle(name).unwrap());
    for index in (0..KEYS / 4).map(|it| it * 7919 % KEYS) {
        assert!(db.get_cf(&rows, key(2 * index)).unwrap().is_some());
        assert!(db.get_cf(&seen, key(2 * index + 1)).unwrap().is_none());
        let batch = [key(2 * index) + "a", key(2 * index) + "b"];
        assert!(
            db.batched_multi_get_cf(&seen, &batch, false)
                .into_iter()
                .all(|it| it.unwrap().is_none())
        );
    }
}

/// Has RocksDB trace `work` to the file `trace`.
pub fn trace(shell: &Shell, db: &DB, work: impl FnOnce()) {
    // SAFETY: the handle is that of an open database.
    unsafe {
        skipstone_bench_peer::trace(
            db.cf_handle("seen").unwrap().inner(),
            &shell.path("trace"),
            work,
        )
    }
}

/// Waits until the LOG has statistics that count one call of [`serve`].
pub fn wait_for_statistics(shell: &Shell) {
    let counted = format!("rocksdb.number.multiget.keys.read COUNT : {}\n", KEYS / 2);
    let is_logged = |_| {
        std::thread::sleep(Duration::from_millis(50));
        fs::read_to_string(shell.path("db/LOG")).unwrap().contains(&counted)
    };
    assert!((0..1200).any(is_logged), "RocksDB wrote no statistics");
}
