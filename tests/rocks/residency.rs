//! Memory and reads beside stock RocksDB's, where the user has bounded memory and most tables are cold.
//! `--nocapture` shows the figures, and `./dev soak` runs at full size.

use std::ops::Range;
use std::path::Path;

use rocksdb::{BlockBasedOptions, Cache, DB, Options, ReadOptions, ReadTier, SstFileWriter};
use skipstone::{Config, Db, install};
use tempfile::TempDir;

use crate::fixture::*;
use crate::trial;

/// Filters of 40 bits a key make large filters from few keys: 15 KB for each table.
const KEYS: u32 = 3000;

/// The most that the filters take which are held whatever the traffic.
const PERMANENT_BYTES: usize = 256 << 10;

/// What Skipstone may keep for a table whose filter it does not hold.
const BYTES_FOR_A_TABLE: usize = 800;

fn setting() -> Config {
    config("bloom:40")
}

fn keys_of(tables: Range<u32>) -> Range<u32> {
    tables.start * KEYS..tables.end * KEYS
}

type Tune = fn(&mut BlockBasedOptions);

fn with_cache(cache: &Cache, tune: Tune) -> Options {
    let mut options = uncompacted(options_with(|table| {
        table.set_block_cache(cache);
        table.set_bloom_filter(40.0, false);
        tune(table);
    }));
    options.set_write_buffer_size(1 << 20);
    options
}

fn whole_in_cache(table: &mut BlockBasedOptions) {
    table.set_cache_index_and_filter_blocks(true);
}

fn partitions_in_cache(table: &mut BlockBasedOptions) {
    whole_in_cache(table);
    partitioned(table);
    table.set_block_size(4096);
    table.set_metadata_block_size(4096);
}

/// A database of tables side by side, with filters of `ours` or else RocksDB's.
fn database(options: &Options, ours: Option<&Config>, tables: u32) -> TempDir {
    let (folder, scratch, mut writing) = (folder(), folder(), options.clone());
    ours.inspect(|config| drop(install(&mut writing, config).unwrap()));
    let write = |table: u32| {
        let (path, mut writer) =
            (scratch.path().join(table.to_string()), SstFileWriter::create(&writing));
        writer.open(&path).unwrap();
        keys_of(table..table + 1).for_each(|index| writer.put(stored(index), "value").unwrap());
        writer.finish().unwrap();
        path
    };
    let files = Vec::from_iter((0..tables).map(write));
    // With other options, so that nothing is left in their block cache.
    DB::open(&uncompacted(crate::fixture::options()), &folder)
        .unwrap()
        .ingest_external_file(files)
        .unwrap();
    folder
}

/// The bytes that this process has read, and that it has allocated.
fn read_and_heap() -> [usize; 2] {
    unsafe extern "C" {
        safe fn mallinfo2() -> MallocInfo;
    }
    #[repr(C)]
    struct MallocInfo([usize; 10]);
    let MallocInfo([_, _, _, _, mapped, _, _, allocated, ..]) = mallinfo2();
    let io = std::fs::read_to_string("/proc/self/io").unwrap();
    [io.split_whitespace().nth(1).unwrap().parse().unwrap(), mapped + allocated]
}

/// Opens a database, and looks up the stored and the absent keys of ten tables, three times over. Returns
/// the bytes read, and the heap in use at the end.
fn cost(options: &Options, path: &Path, with_skipstone: bool, hot: Range<u32>) -> [usize; 2] {
    let before = read_and_heap();
    let work = |has: &dyn Fn(&str) -> bool| {
        for index in keys_of(hot.clone()).cycle().take(3 * keys_of(hot.clone()).len()) {
            assert!(has(&stored(index)) && !has(&absent(index)));
        }
    };
    let since = || [0, 1].map(|place| read_and_heap()[place] - before[place]);
    if !with_skipstone {
        let db = DB::open(options, path).unwrap();
        work(&plain(&db));
        return since();
    }
    let db = Db::open(options, path, &setting()).unwrap();
    eventually(|| {
        let before = gate_stats(&db).rejected;
        work(&gated(&db));
        gate_stats(&db).rejected - before > u64::from(29 * KEYS)
    });
    let (cost, stats) = (since(), db.stats());
    assert!(stats.total.memory_bytes < 450_000 && stats.total.tables_to_mend() == 0, "{stats}");
    cost
}

/// The process's counters are read, so the test runs in a process of its own.
fn assert_near_stock(tune: Tune, open_files: i32, cache_bytes: usize) {
    if trial::job().is_none() {
        return print!("{}", trial::output_of_child(&[], "alone"));
    }
    let tables = trial::length(300, 2000);
    let [stock, ours] = [None, Some(setting())].map(|config| {
        let options = || {
            let mut options = with_cache(&Cache::new_lru_cache(cache_bytes), tune);
            options.set_max_open_files(open_files);
            options.set_table_cache_num_shard_bits(0);
            options
        };
        let folder = database(&options(), config.as_ref(), tables);
        cost(&options(), folder.path(), config.is_some(), tables / 2..tables / 2 + 10)
    });
    println!("{tables} tables; bytes read and heap: stock {stock:?}, Skipstone {ours:?}");
    // The permanent filters are a large part of a database as small as this.
    let ([read, heap], tables) = (ours.map(|bytes| bytes - PERMANENT_BYTES), tables as usize);
    assert!(read <= stock[0] * 5 / 4);
    assert!(heap <= (stock[1] * 5 / 4).max(stock[1] + BYTES_FOR_A_TABLE * tables));
}

#[test]
fn whole_filters_in_the_block_cache_cost_about_what_stocks_do() {
    assert_near_stock(whole_in_cache, -1, 2 << 20);
}

#[test]
fn partitioned_filters_in_the_block_cache_cost_about_what_stocks_do() {
    assert_near_stock(partitions_in_cache, -1, 2 << 20);
}

#[test]
fn few_open_files_cost_about_what_they_do_in_stock() {
    assert_near_stock(|_| {}, 64, 32 << 20);
}

#[test]
fn absent_keys_over_a_whole_tree_get_the_gate_and_leave_one_copy_of_each_filter() {
    let cases: [(Tune, _); 4] =
        [(whole_in_cache, -1), (partitions_in_cache, -1), (whole_in_cache, 20), (|_| {}, 20)];
    for (tune, open_files) in cases {
        let cache = Cache::new_lru_cache(32 << 20);
        let mut options = with_cache(&cache, tune);
        options.set_max_open_files(open_files);
        options.set_table_cache_num_shard_bits(0);
        let folder = database(&options, Some(&setting()), 40);
        let db = Db::open(&options, &folder, &setting()).unwrap();
        eventually(|| db.stats().tables().filter(|table| table.cold).count() > 10);
        // The gate may for a moment answer with a filter that has just gone cold, and those misses do not reload it.
        eventually(|| {
            keys_of(0..40).step_by(50).for_each(|index| assert!(!gated(&db)(&absent(index))));
            assert!(db.stats().total.unfiltered_reads == 0, "{}", db.stats());
            db.stats().tables().all(|table| table.kind.is_some())
        });
        eventually(|| {
            !db.keys_may_exist(&Vec::from_iter((0..40).map(|it| absent(it * KEYS)))).contains(&true)
        });
        assert_gated(&db, 40 * KEYS, gated(&db));
        if open_files == -1 {
            let total = db.stats().total;
            let tables: u64 = db.live_files().unwrap().iter().map(|it| it.size as u64).sum();
            assert!((cache.get_usage() as u64) < tables + total.filter_bytes / 2, "{total:?}");
        }
    }
}

#[test]
fn lookups_that_find_their_keys_and_scans_bring_no_filter_in() {
    for open_files in [-1, 20] {
        let tune = if open_files == -1 { whole_in_cache } else { |_: &mut BlockBasedOptions| {} };
        let mut options = with_cache(&Cache::new_lru_cache(32 << 20), tune);
        options.set_max_open_files(open_files);
        options.set_table_cache_num_shard_bits(0);
        let folder = database(&options, Some(&setting()), 60);
        let db = Db::open(&options, &folder, &setting()).unwrap();
        assert_eq!(db.iterator(rocksdb::IteratorMode::Start).count(), keys_of(0..60).len());
        keys_of(0..60).step_by(10).for_each(|index| assert!(gated(&db)(&stored(index))));
        // RocksDB itself would hold the filters of ten open tables.
        let most = PERMANENT_BYTES as u64 + if open_files == -1 { 0 } else { 10 * 15_200 };
        assert!(db.stats().total.memory_bytes <= most, "{}", db.stats());
    }
}

#[test]
fn seeks_bring_filters_in_and_answer_alike_when_the_cache_is_lowered() {
    for ranges in [false, true] {
        let mut cache = Cache::new_lru_cache(32 << 20);
        let options = with_cache(&cache, whole_in_cache);
        let options = if ranges { options } else { with_prefixes(options, 11) };
        let setting = config(if ranges { "bloom:40+ranges:16" } else { "bloom:40" });
        let folder = folder();
        let db = Db::open(&options, &folder, &setting).unwrap();
        flush_tables(&db, 24, KEYS);
        let finds = |key: &str| {
            let mut how = ReadOptions::default();
            how.set_prefix_same_as_start(!ranges);
            ranges.then(|| how.set_iterate_upper_bound(format!("{key}0")));
            let mut iterator = db.raw_iterator_opt(how);
            iterator.seek(key);
            iterator.status().unwrap();
            iterator.valid()
        };
        let check = || {
            for index in keys_of(0..24).step_by(40) {
                assert!(finds(&stored(index)) && !finds(&absent(index)));
            }
        };
        let cold = || db.stats().tables().filter(|table| table.cold).count();
        assert!(cold() > 5);
        eventually(|| {
            check();
            cold() == 0
        });
        eventually(|| {
            let before = gate_stats(&db).rejected;
            check();
            gate_stats(&db).rejected - before > u64::from(24 * KEYS / 40) / 2
        });

        cache.set_capacity(540_000);
        eventually(|| db.stats().total.memory_bytes <= 270_000);
        check();
        assert_eq!(db.stats().total.tables_to_mend(), 0);
    }
}

/// Asserts that an absent key of each table is known to be absent without I/O.
#[track_caller]
fn assert_known_without_io(db: &DB, tables: u32) {
    let mut how = ReadOptions::default();
    how.set_read_tier(ReadTier::BlockCache);
    (0..tables).for_each(|table| assert_eq!(db.get_opt(absent(table * KEYS), &how), Ok(None)));
}

#[test]
fn a_read_that_may_do_no_io_finds_the_filters_that_stock_would_have_prefetched_or_pinned() {
    for tune in [whole_in_cache as Tune, partitions_in_cache] {
        let (flushed, options) = (folder(), with_cache(&Cache::new_lru_cache(32 << 20), tune));
        let db = Db::open(&options, &flushed, &setting()).unwrap();
        flush_tables(&db, 24, KEYS);
        assert!(db.stats().tables().any(|table| table.cold));
        assert_known_without_io(&db, 24);

        let pinned = "block_based_table_factory={metadata_cache_options=\
                      {partition_pinning=kAll;unpartitioned_pinning=kAll}}";
        let ingested = database(&options, Some(&setting()), 24);
        let db = Db::open(&changed(options, pinned), &ingested, &setting()).unwrap();
        assert!(!db.stats().tables().any(|table| table.cold), "{}", db.stats());
        assert_known_without_io(&db, 24);
    }
}

#[test]
fn reads_that_may_do_no_io_bring_filters_in() {
    let queries: [fn(&Db, &str) -> bool; 2] =
        [|db, key| db.key_may_exist(key), |db, key| db.prefix_may_exist(key)];
    for may_exist in queries {
        let options = with_cache(&Cache::new_lru_cache(32 << 20), whole_in_cache);
        let options = with_prefixes(options, stored(0).len());
        let folder = database(&options, Some(&setting()), 24);
        let db = Db::open(&options, &folder, &setting()).unwrap();
        let passed = || (0..24).filter(|table| may_exist(&db, &absent(table * KEYS))).count();
        assert!(passed() > 0);
        eventually(|| passed() == 0);
    }
}
