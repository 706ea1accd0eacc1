//! Skipstone keeps the user's choices: their policy, their extractor, their bounds and their errors.

use std::fs;
use std::path::Path;

use rocksdb::{
    BottommostLevelCompaction, Cache, CompactOptions, DB, Direction, Env, IteratorMode, Options,
    ReadOptions, SliceTransform,
};
use skipstone::{Config, Db, FilterKind, install};
use skipstone_adapter::table::local_source;
use skipstone_engine::table::filter::TableFilter;

use crate::fixture::*;

fn with_policy(options: Options, policy: &str) -> Options {
    changed(options, &format!("block_based_table_factory={{filter_policy={policy}}}"))
}

fn newest_options_file(database: &Path) -> std::path::PathBuf {
    let files = fs::read_dir(database).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.to_str().unwrap().contains("OPTIONS-")).max().unwrap()
}

fn saved_options(database: &Path) -> String {
    fs::read_to_string(newest_options_file(database)).unwrap()
}

fn rows_from(db: &DB, target: &str, options: ReadOptions) -> usize {
    db.iterator_opt(IteratorMode::From(target.as_bytes(), Direction::Forward), options).count()
}

fn rewrite(db: &DB) {
    let mut force = CompactOptions::default();
    force.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
    db.compact_range_opt::<&str, &str>(None, None, &force);
}

/// Opens a database as a stock program that takes its options from the OPTIONS file.
fn reopen_as_saved(database: &Path) -> DB {
    let (env, cache) = (Env::new().unwrap(), Cache::new_lru_cache(1 << 20));
    let (options, families) = Options::load_latest(database, env, false, cache).unwrap();
    DB::open_cf_descriptors(&options, database, families).unwrap()
}

#[test]
fn the_options_file_is_the_one_that_stock_rocksdb_writes() {
    for policy in ["nullptr", "bloomfilter:16", "ribbonfilter:14:-1"] {
        let (stock, options) = (folder(), with_policy(options(), policy));
        drop(DB::open_cf_with_opts(&options, &stock, [("default", options.clone())]).unwrap());
        for setting in ["auto:10", "auto:10+stock", "stock:10"] {
            let (gated, installed, mut own) = (folder(), folder(), options.clone());
            drop(Db::open(&options, &gated, &config(setting)).unwrap());
            install(&mut own, &config(setting)).unwrap();
            drop(DB::open(&own, &installed).unwrap());
            for ours in [gated, installed] {
                assert_eq!(saved_options(ours.path()), saved_options(stock.path()), "{setting}");
            }
        }
    }
}

#[test]
fn going_back_to_stock_with_the_saved_options_loses_no_row() {
    for setting in ["auto:10", "auto:10+stock", "stock:10"] {
        let (folder, options) = (folder(), changed(options(), "prefix_extractor=fixed:3"));
        let db = Db::open(&options, &folder, &config(setting)).unwrap();
        ["aaa1", "ccc1", "ddd1"].iter().for_each(|key| db.put(key, "").unwrap());
        db.flush().unwrap();
        drop(db);
        let db = reopen_as_saved(folder.path());
        assert_eq!(rows_from(&db, "bbb", ReadOptions::default()), 2, "{setting}");
        rewrite(&db);
        assert_eq!(rows_from(&db, "bbb", ReadOptions::default()), 2, "{setting}");
    }
}

#[test]
fn a_policy_that_an_earlier_release_made_up_gives_the_same_rows_and_is_not_saved_again() {
    type Open = fn(&Path) -> Db;
    let as_saved: Open = |path| Db::open_with_saved_options(path, &bloom()).unwrap();
    let as_loaded: Open = |path| {
        let options = changed(options(), "prefix_extractor=fixed:3");
        Db::open(&with_policy(options, "bloomfilter:10.001"), path, &bloom()).unwrap()
    };
    for (mark, open) in [("10.0010", as_saved), ("10.0000", as_saved), ("10.0010", as_loaded)] {
        let (folder, options) = (folder(), changed(options(), "prefix_extractor=fixed:3"));
        let db = Db::open(&options, &folder, &bloom()).unwrap();
        ["aaa1", "ccc1", "ddd1"].iter().for_each(|key| db.put(key, "").unwrap());
        db.flush().unwrap();
        drop(db);
        let marked = saved_options(folder.path())
            .replace("filter_policy=nullptr", &format!("filter_policy=bloomfilter:{mark}:false"));
        fs::write(newest_options_file(folder.path()), marked).unwrap();
        assert_eq!(rows_from(&open(folder.path()), "bbb", ReadOptions::default()), 2);
        assert!(saved_options(folder.path()).contains("filter_policy=nullptr"));
    }
}

#[test]
fn the_saved_options_keep_the_users_policy() {
    let (folder, options) = (folder(), with_policy(options(), "ribbonfilter:14:-1"));
    drop(Db::open(&options, &folder, &bloom()).unwrap());
    drop(Db::open_with_saved_options(&folder, &bloom()).unwrap());
    assert!(saved_options(folder.path()).contains("filter_policy={id=ribbonfilter:14:-1;"));
}

#[test]
fn with_stock_tables_get_the_filter_that_the_user_chose() {
    let filter_in_table = |path: &Path| {
        let table = local_source().open(&table_files(path)[0]).unwrap();
        let kind = TableFilter::read(&*table).ok().and_then(|filter| filter.kind());
        (kind, table.properties().filter_bytes)
    };
    for (policy, kind) in [
        ("ribbonfilter:14:-1", Some(FilterKind::RocksDbRibbon)),
        ("bloomfilter:16", Some(FilterKind::RocksDbBloom)),
        ("nullptr", None),
    ] {
        let (stock, ours, options) = (folder(), folder(), with_policy(options(), policy));
        flush_keys(&DB::open(&options, &stock).unwrap(), 0..5000);
        let db = Db::open(&with_policy(options, policy), &ours, &config("auto:10+stock")).unwrap();
        flush_keys(&db, 0..5000);
        assert_gated(&db, 5000, gated(&db));
        drop(db);
        let (written, chosen) = (filter_in_table(ours.path()), filter_in_table(stock.path()));
        assert_eq!((written.0, chosen.0), (kind, kind));
        assert!(written.1.abs_diff(chosen.1) <= chosen.1 / 20, "{written:?} {chosen:?}");
    }
}

#[test]
fn an_extractor_that_changes_under_its_name_loses_no_row_where_there_is_no_policy() {
    let extracting = |transform| {
        let mut options = options();
        options.set_prefix_extractor(SliceTransform::create("own", transform, None));
        options
    };
    let (folder, rows) = (folder(), (0..1000).map(|row| format!("{row:06}")));
    let db = Db::open(&extracting(|key| &key[..4]), &folder, &bloom()).unwrap();
    rows.clone().for_each(|row| db.put(row + "/cell", "").unwrap());
    db.flush().unwrap();
    drop(db);
    let db = Db::open(&extracting(|key| &key[..6]), &folder, &bloom()).unwrap();
    assert_eq!(rows.map(|row| db.prefix_iterator(row).count()).sum::<usize>(), 1000);
    assert!(db.get("000500/none").unwrap().is_none() && db.stats().total.probes == 1);
}

/// The extractor panics at a key of under three bytes, which aborts the process.
#[test]
fn an_extractor_gets_no_key_that_stock_rocksdb_keeps_from_it() {
    let bounded = |total_order, same_prefix| {
        let mut options = ReadOptions::default();
        options.set_total_order_seek(total_order);
        options.set_prefix_same_as_start(same_prefix);
        options.set_iterate_upper_bound("zzzz");
        options
    };
    for (policy, partitions) in
        [("nullptr", false), ("bloomfilter:10", false), ("bloomfilter:10", true)]
    {
        for setting in ["auto:10", "auto:10+stock+ranges:16"] {
            let mut options =
                options_with(|table| partitions.then(|| partitioned(table)).map_or((), drop));
            options = with_policy(uncompacted(options), policy);
            options.set_prefix_extractor(SliceTransform::create("own", |key| &key[..3], None));
            let folder = folder();
            let db = Db::open(&options, &folder, &config(setting)).unwrap();
            for first in 'b'..='y' {
                (0..50).for_each(|row| {
                    db.put(format!("{first}{first}{first}{row}"), [0; 50]).unwrap()
                });
            }
            db.flush().unwrap();
            db.put("mmm0", "").unwrap();
            // No prefix seek falls in this range, as RocksDB would then give its end to the extractor.
            db.delete_range_cf(&db.cf_handle("default").unwrap(), "l", "l0").unwrap();
            if policy == "nullptr" {
                db.put("0", "").unwrap();
            }
            db.flush().unwrap();

            assert_eq!(rows_from(&db, "a", bounded(true, false)), 24 * 50);
            for first in 'b'..='y' {
                let [present, absent] = [format!("{first}{first}{first}"), format!("{first}a0")];
                assert_eq!(rows_from(&db, &present, bounded(false, true)), 50);
                assert_eq!(rows_from(&db, &absent, bounded(false, true)), 0);
            }
            assert!(db.prefix_may_exist("m"));
        }
    }
}

#[test]
fn a_strict_cache_fails_no_flush_and_no_read_and_the_gate_still_answers() {
    const KEYS: u32 = 130_000;
    let cache = "block_based_table_factory={block_size=256;cache_index_and_filter_blocks=true;\
                 block_cache={capacity=4M;num_shard_bits=3;strict_capacity_limit=true}}";
    let (folder, options) = (folder(), changed(uncompacted(options()), cache));
    let db = Db::open(&options, &folder, &Config::default()).unwrap();
    for table in 0..16 {
        let mut batch = rocksdb::WriteBatch::default();
        (table * KEYS..(table + 1) * KEYS).for_each(|index| batch.put(stored(index), "value"));
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write(batch).and_then(|()| db.flush()).unwrap();
    }
    (0..16 * KEYS).step_by(997).for_each(|index| assert!(gated(&db)(&stored(index))));
    assert!(db.property_int_value("rocksdb.block-cache-pinned-usage").unwrap() < Some(64 << 10));
    let held = db.stats().total.memory_bytes;
    assert!((1..=2 << 20).contains(&held), "{}", db.stats());
    // Most of the tables are cold until enough absent keys have reached them.
    eventually(|| {
        let before = gate_stats(&db).rejected;
        (0..16 * KEYS).step_by(997).for_each(|index| assert!(!gated(&db)(&absent(index))));
        gate_stats(&db).rejected - before > 500
    });
    assert!(db.stats().total.memory_bytes <= 2 << 20, "{}", db.stats());
}

#[test]
fn filters_give_way_when_their_cache_is_made_smaller() {
    let (folder, mut cache) = (folder(), Cache::new_lru_cache(1 << 20));
    let options = uncompacted(options_with(|table| {
        table.set_block_cache(&cache);
        table.set_cache_index_and_filter_blocks(true);
    }));
    let db = Db::open(&options, &folder, &config("bloom:40")).unwrap();
    flush_tables(&db, 8, 2000);
    let whole = db.stats().total.memory_bytes;
    cache.set_capacity(64 << 10);
    eventually(|| (1..=32 << 10).contains(&db.stats().total.memory_bytes));
    check_keys(16_000, gated(&db));
    cache.set_capacity(1 << 20);
    eventually(|| db.stats().total.memory_bytes == whole);
}

#[test]
fn fifo_compaction_keeps_the_rows_that_it_keeps_on_stock() {
    let fifo =
        "compaction_style=kCompactionStyleFIFO;compaction_options_fifo={max_table_files_size=400K}";
    let options = changed(options(), fifo);
    let kept = |db: &DB| {
        flush_tables(db, 30, 1000);
        db.wait_for_compact(&Default::default()).unwrap();
        db.iterator(IteratorMode::Start).count()
    };
    let stock = folder();
    let on_stock = kept(&DB::open(&options, &stock).unwrap());
    assert!((10_000..30_000).contains(&on_stock));
    for setting in ["auto:10", "stock:10"] {
        let folder = folder();
        let db = Db::open(&options, &folder, &config(setting)).unwrap();
        assert_eq!(kept(&db), on_stock);
        (29_000..30_000).for_each(|index| assert!(!gated(&db)(&absent(index))));
        assert!(gate_stats(&db).rejected > 900 && db.stats().warnings.is_empty(), "{}", db.stats());
    }
}

#[test]
fn options_that_rocksdb_refuses_are_refused_for_an_absent_key_too() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..100);
    let (family, key) = (db.cf_handle("default").unwrap(), absent(5));
    let mut stamped = ReadOptions::default();
    stamped.set_timestamp([0; 8]);
    let refused = [
        db.get_opt(&key, &stamped).is_err(),
        db.get_cf_opt(&family, &key, &stamped).is_err(),
        db.get_pinned_opt(&key, &stamped).is_err(),
        db.get_pinned_cf_opt(&family, &key, &stamped).is_err(),
        db.multi_get_opt([&key], &stamped)[0].is_err(),
        db.multi_get_cf_opt([(&family, &key)], &stamped)[0].is_err(),
        db.batched_multi_get_cf_opt(&family, [&key], false, &stamped)[0].is_err(),
    ];
    assert_eq!(refused, [true; 7]);
    assert_gated(&db, 100, |key| db.get_opt(key, &ReadOptions::default()).unwrap().is_some());
}

#[test]
fn a_batch_that_lacks_a_timestamp_for_one_column_family_fails_whole() {
    let (folder, mut stamped) = (folder(), options());
    stamped = changed(stamped, "comparator=leveldb.BytewiseComparator.u64ts");
    let db = Db::open_cf_with_opts(&options(), &folder, [("stamped", stamped)], &bloom()).unwrap();
    let [plain, stamped] = ["default", "stamped"].map(|name| db.cf_handle(name).unwrap());
    let keys = [(&plain, "absent"), (&stamped, "absent")];
    for results in [db.multi_get_cf(keys), DB::multi_get_cf(&db, keys)] {
        assert!(results.iter().all(Result::is_err), "{results:?}");
    }
}

#[test]
fn a_secondary_closes_the_tables_of_a_dropped_column_family_whose_handle_has_gone() {
    let folder = folder();
    let (path, own) = (folder.path().join("db"), folder.path().join("secondary"));
    let open_deleted_tables = || {
        let files = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let names =
            files.filter_map(|file| Some(file.path().read_link().ok()?.to_str()?.to_owned()));
        names
            .filter(|it| it.starts_with(path.to_str().unwrap()) && it.ends_with(".sst (deleted)"))
            .count()
    };
    let primary = rocksdb::DBWithThreadMode::<rocksdb::MultiThreaded>::open_cf(
        &options(),
        &path,
        ["passing"],
    )
    .unwrap();
    for key in ["a", "b", "c"] {
        let family = primary.cf_handle("passing").unwrap();
        primary.put_cf(&family, key, "").and_then(|()| primary.flush_cf(&family)).unwrap();
    }
    type Shared = skipstone::DbWithThreadMode<rocksdb::MultiThreaded>;
    let secondary =
        Shared::open_cf_as_secondary(&options(), &path, &own, ["passing"], &bloom()).unwrap();
    // A secondary refuses this, but `rocksdb` has destroyed the handle by then. The newer rust-rocksdb keeps it.
    secondary.drop_cf("passing").unwrap_err();
    let held_by_handle = if secondary.cf_handle("passing").is_some() { 3 } else { 0 };
    primary.drop_cf("passing").unwrap();
    assert_eq!(open_deleted_tables(), 3);
    secondary.try_catch_up_with_primary().unwrap();
    assert_eq!(open_deleted_tables(), held_by_handle);
}
