//! Extra blocks, under the options that change how RocksDB writes a table.

use rocksdb::{Cache, DBCompressionType, ReadOptions};

use super::*;

#[test]
fn they_are_served_under_each_way_of_writing_a_table() {
    let table =
        |changes| changed(weak_stock(), &format!("block_based_table_factory={{{changes}}}"));
    let mut parallel = table("block_size=256");
    parallel.set_compression_type(DBCompressionType::Snappy);
    parallel.set_compression_options_parallel_threads(4);
    let partitions = options_with(|table| {
        table.set_bloom_filter(2.0, false);
        partitioned(table);
    });
    let cases = [
        ("parallel compression", parallel),
        ("partitioned filters", uncompacted(partitions)),
        ("no filter policy", uncompacted(options())),
        ("aligned blocks", table("block_align=true")),
        ("no checksums", table("checksum=kNoChecksum")),
        ("an old format", table("format_version=4")),
        ("the newest format", table(&format!("format_version={}", newest_format()))),
        ("mapped reads", changed(weak_stock(), "allow_mmap_reads=true")),
        ("paranoid checks", changed(weak_stock(), "paranoid_file_checks=true")),
    ];
    for (case, options) in cases {
        println!("{case}");
        let folder = folder();
        let db = Db::open(&options, &folder, &both()).unwrap();
        (0..2).for_each(|table| flush_keys(&db, (table..KEYS).step_by(2)));
        assert_served_from_tables(&db, folder.path());
        db.compact_range::<&str, &str>(None, None);
        assert_served_from_tables(&db, folder.path());
    }
}

#[test]
fn a_flush_that_fills_the_block_cache_leaves_them_out_of_it() {
    let cached_by_flush = |setting: &str| {
        let (folder, cache) = (folder(), Cache::new_lru_cache(64 << 20));
        let options = options_with(|table| table.set_block_cache(&cache));
        let options =
            changed(options, "block_based_table_factory={prepopulate_block_cache=kFlushOnly}");
        let db = Db::open(&options, &folder, &config(setting)).unwrap();
        flush_keys(&db, 0..KEYS);
        let cached = cache.get_usage();
        if setting != "none" {
            assert_served_from_tables(&db, folder.path());
        }
        cached
    };
    let (with, without) = (cached_by_flush("auto:10+stock+ranges:16"), cached_by_flush("none"));
    // Allocations vary a little in size. The smaller extra block has 7,000 bytes.
    assert!(without > 50_000 && with < without + 3000, "{with} against {without}");
}

#[test]
fn keys_go_in_without_their_timestamps() {
    for persisted in [true, false] {
        let stamped = format!(
            "comparator=leveldb.BytewiseComparator.u64ts;allow_concurrent_memtable_write=false;\
             persist_user_defined_timestamps={persisted}"
        );
        let (folder, options) = (folder(), changed(weak_stock(), &stamped));
        let db = Db::open(&options, &folder, &config("auto:10+stock")).unwrap();
        (0..KEYS).for_each(|index| db.put_with_ts(stored(index), 5u64.to_le_bytes(), "v").unwrap());
        db.flush().unwrap();
        let mut at_nine = ReadOptions::default();
        at_nine.set_timestamp(9u64.to_le_bytes());
        assert_filtered(KEYS, |key| db.get_opt(key, &at_nine).unwrap().is_some());
        assert!(!folder.path().join("skipstone").exists());
    }
}

#[test]
fn a_table_of_range_deletions_alone_needs_none_and_still_deletes() {
    let folder = folder();
    let db = Db::open(&weak_stock(), &folder, &both()).unwrap();
    flush_keys(&db, 0..KEYS + 100);
    db.delete_range_cf(&db.cf_handle("default").unwrap(), stored(KEYS), "z".into()).unwrap();
    db.flush().unwrap();
    drop(db);
    let db = Db::open(&weak_stock(), &folder, &both()).unwrap();
    assert!(wasted_blocks(&db).iter().all(|&blocks| blocks < u64::from(KEYS) / 20));
    let mut deleted = (KEYS..KEYS + 100).map(stored);
    assert!(deleted.all(|key| !gated(&db)(&key) && !scanning_forward(&db)(&key)));
    let stats = db.stats();
    assert_eq!((stats.total.tables, stats.total.unusable_tables), (2, 0));
    assert_eq!(stats.warnings, [""; 0]);
}

#[test]
fn the_users_own_property_collector_still_runs() {
    let (folder, mut options) = (folder(), weak_stock());
    options.set_disable_auto_compactions(false);
    options.add_compact_on_deletion_collector_factory(100, 50, 0.0);
    let db = Db::open(&options, &folder, &both()).unwrap();
    flush_keys(&db, 0..KEYS + 100);
    (KEYS..KEYS + 100).for_each(|index| db.delete(stored(index)).unwrap());
    db.flush().unwrap();
    // Two tables are too few for a compaction, unless the collector marks one.
    db.wait_for_compact(&Default::default()).unwrap();
    assert!(db.live_files().unwrap().iter().all(|table| table.level > 0));
    assert_served_from_tables(&db, folder.path());
}

#[test]
fn fifo_compaction_has_sidecars_only_with_a_size_limit() {
    let (limited, unlimited) = (folder(), folder());
    let db = Db::open(&fifo(weak_stock(), i64::MAX as u64), &unlimited, &both()).unwrap();
    flush_tables(&db, 2, KEYS / 2);
    assert_served_from_tables(&db, unlimited.path());

    let db = Db::open(&fifo(weak_stock(), 1 << 30), &limited, &both()).unwrap();
    flush_tables(&db, 2, KEYS / 2);
    assert!(wasted_blocks(&db).iter().all(|&blocks| blocks < u64::from(KEYS) / 20));
    assert!(db.stats().tables().all(|table| table.from_sidecar));
    assert_eq!(sidecar_files(limited.path()).len(), 4);
    let tables = table_files(limited.path()).into_iter().map(|it| std::fs::read(it).unwrap());
    assert!(tables.map(|table| extra_blocks_property(&table)).all(|place| place.is_none()));
}
