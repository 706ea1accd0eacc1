//! Range filters, under scans of every kind.

use std::fs;
use std::path::Path;

use rocksdb::{DB, DBRawIterator, Options, ReadOptions};
use skipstone::{Backfill, Config, Db, MemoryLimit, OptimisticTransactionDb, install};

use crate::fixture::*;

const KEYS: u32 = 3000;

fn ranged() -> Config {
    config("auto:10+ranges:16")
}

/// Whether a scan finds the key, which must be so from either end.
fn scanning(db: &DB) -> impl Fn(&str) -> bool {
    |key| {
        let mut rows = db.raw_iterator_opt(around(key));
        let seeks: [&dyn Fn(&mut DBRawIterator<'_>); 4] = [
            &|rows| rows.seek_to_first(),
            &|rows| rows.seek_to_last(),
            &|rows| rows.seek(key),
            &|rows| rows.seek_for_prev("z"),
        ];
        let found = seeks.map(|seek| {
            seek(&mut rows);
            rows.status().unwrap();
            rows.key().is_some()
        });
        assert_eq!(found, [found[0]; 4], "{key}");
        found[0]
    }
}

/// Three tables that overlap, and as many keys again in the memtable.
fn fill(db: &DB) {
    (0..3).for_each(|table| flush_keys(db, (table..KEYS).step_by(4)));
    (3..KEYS).step_by(4).for_each(|index| db.put(stored(index), "value").unwrap());
}

fn open_filled(folder: impl AsRef<Path>, config: &Config) -> Db {
    let db = Db::open(&uncompacted(options()), folder, config).unwrap();
    fill(&db);
    db
}

/// The same tables, with their range filters in sidecars.
fn fill_and_backfill(folder: &Path) {
    drop(open_filled(folder, &Config::default()));
    assert_eq!(Backfill::new(&ranged()).run(folder).unwrap().built.len(), 3);
}

fn range_files(folder: &Path) -> Vec<std::path::PathBuf> {
    sidecar_files(folder).into_iter().filter(|it| it.extension().unwrap() == "ranges").collect()
}

#[test]
fn the_gate_answers_an_empty_scan_and_the_shim_skips_tables_in_one_that_finds_rows() {
    let folder = folder();
    let db = open_filled(&folder, &ranged());
    assert_filtered(KEYS, scanning(&db));
    let seeks = gate_stats(&db).reads.range_seek;
    assert!(seeks.rejected > u64::from(4 * KEYS) * 9 / 10 && seeks.stood_aside == 0, "{seeks:?}");

    let find_each = || (0..KEYS).for_each(|index| assert!(scanning_forward(&db)(&stored(index))));
    let blocks = blocks_visited(find_each);
    assert!(blocks < u64::from(KEYS), "one table in three has the key, but {blocks} blocks");
    let total = db.stats().total;
    assert!(total.range_seeks_skipped > total.range_seeks / 2 && total.range_filter_bytes > 2000);
    assert_eq!(db.stats().warnings, [""; 0]);

    check_keys(KEYS, |key| db.prefix_may_exist(key) && scanning(&db)(key));
    let ruled_out = (0..KEYS).filter(|&at| !db.range_may_exist(absent(at), stored(at + 1))).count();
    assert!(
        ruled_out > 2500 && (0..KEYS).all(|at| db.range_may_exist(stored(at), absent(at))),
        "{ruled_out}"
    );
}

#[test]
fn without_the_setting_there_is_no_file_and_no_answer() {
    let folder = folder();
    let db = open_filled(&folder, &Config::default());
    assert!(check_keys(KEYS, scanning(&db)) > u64::from(KEYS) && db.range_may_exist("x", "y"));
    assert!(sidecar_files(folder.path()).is_empty() && db.stats().total.range_seeks == 0);
}

#[test]
fn install_transactions_read_only_databases_and_no_other_filter_all_skip() {
    let (folder, mut installed) = (folder(), uncompacted(options()));
    drop(open_filled(&folder, &config("none+ranges:16")));
    let db = Db::open_for_read_only(&options(), &folder, false, &ranged()).unwrap();
    assert_filtered(KEYS, scanning(&db));
    let _filters = install(&mut installed, &ranged()).unwrap();
    assert_filtered(KEYS, scanning_forward(&DB::open(&installed, &folder).unwrap()));

    let db = OptimisticTransactionDb::open(&uncompacted(options()), &folder, &ranged()).unwrap();
    let transaction = db.transaction();
    transaction.put(stored(KEYS), "").unwrap();
    assert_filtered(KEYS + 1, |key| {
        let mut rows = transaction.raw_iterator_opt(around(key));
        rows.seek(key);
        rows.valid()
    });
    assert!(db.stats().gate.unwrap().reads.range_seek.rejected > 2500);
}

#[test]
fn an_iterator_keeps_the_instant_at_which_it_was_made() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &ranged()).unwrap();
    fill(&db);
    let snapshot = db.snapshot();
    let mut then = around(&stored(8));
    then.set_snapshot(&snapshot);
    db.delete(stored(8)).unwrap();
    let plans = [
        (then, true),
        (around(&stored(8)), false),
        (around(&stored(4)), true),
        (around(&absent(4)), false),
    ];
    let (unused, made) =
        (db.raw_iterator_opt(around("a")), plans.map(|(how, has)| (db.raw_iterator_opt(how), has)));
    drop(snapshot);
    db.put(absent(4), "").unwrap();
    db.delete_range_cf(&db.cf_handle("default").unwrap(), stored(0), stored(9)).unwrap();
    db.compact_range::<&str, &str>(None, None);
    for (mut rows, has) in made {
        rows.seek_to_first();
        assert_eq!(rows.valid(), has);
    }
    drop(unused);
    eventually(|| table_files(folder.path()).len() == 1);
    assert!(db.stats().tables().all(|table| table.counts.range_filter_bytes > 0));
}

#[test]
fn an_unused_iterator_lets_its_tables_and_their_sidecars_go() {
    let folder = folder();
    fill_and_backfill(folder.path());
    let db = Db::open(&uncompacted(options()), &folder, &ranged()).unwrap();
    let unused = db.raw_iterator_opt(around("a"));
    db.compact_range::<&str, &str>(None, None);
    drop(unused);
    eventually(|| table_files(folder.path()).len() == 1 && range_files(folder.path()).is_empty());
    assert_filtered(KEYS, scanning(&db));
}

#[test]
#[cfg(not(rocksdb_before_11))]
fn an_unused_iterator_outlives_its_column_family() {
    type Shared = skipstone::DbWithThreadMode<rocksdb::MultiThreaded>;
    let folder = folder();
    let db = Shared::open_cf(&options(), &folder, ["brief"], &ranged()).unwrap();
    let family = db.cf_handle("brief").unwrap();
    db.put_cf(&family, "key", "").unwrap();
    db.flush_cf(&family).unwrap();
    let [mut used, unused] = ["key"; 2].map(|key| db.raw_iterator_cf_opt(&family, around(key)));
    db.drop_cf("brief").unwrap();
    drop(family);
    used.refresh().unwrap();
    used.seek_to_first();
    assert!(used.valid());
    drop((used, unused));
    db.put("key", "").and_then(|()| db.flush()).unwrap();
    eventually(|| table_files(folder.path()).len() == 1);
}

#[test]
fn a_backward_scan_that_turns_round_stays_near_its_bounds() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &ranged()).unwrap();
    db.put("z", "").unwrap();
    flush_keys(&db, 0..20_000);
    ["a", "n"].iter().for_each(|key| db.put(key, "").unwrap());
    let mut rows = db.raw_iterator_opt(around("n"));
    let blocks = blocks_visited(|| {
        rows.seek_to_last();
        assert_eq!(rows.key(), Some(&b"n"[..]));
        rows.next();
    });
    assert!(blocks < 10 && !rows.valid(), "{blocks}");
}

#[test]
fn a_tombstone_counts_as_a_key() {
    let folder = folder();
    let db = open_filled(&folder, &ranged());
    (0..KEYS).step_by(7).for_each(|index| db.delete(stored(index)).unwrap());
    db.flush().unwrap();
    assert!((0..KEYS).all(|index| scanning(&db)(&stored(index)) == (index % 7 != 0)));
}

#[test]
fn a_damaged_or_lost_range_filter_says_maybe_and_backfill_mends_it() {
    let folder = folder();
    fill_and_backfill(folder.path());
    let files = range_files(folder.path());
    let mut bytes = fs::read(&files[0]).unwrap();
    bytes[40] ^= 1;
    fs::write(&files[0], bytes).unwrap();
    fs::remove_file(&files[1]).unwrap();

    let db = Db::open(&uncompacted(options()), &folder, &ranged()).unwrap();
    assert!(check_keys(KEYS, scanning(&db)) > u64::from(KEYS));
    let stats = db.stats();
    assert!(
        stats.warnings[0].contains("no range filter")
            && gate_stats(&db).stood_aside.unfiltered_table > 0
    );
    assert_eq!(stats.tables().filter(|table| table.sidecar_problem.is_some()).count(), 1);
    assert_eq!(Backfill::new(&ranged()).run(&folder).unwrap().built.len(), 2);
    eventually(|| db.stats().warnings.is_empty() && !db.prefix_may_exist(absent(100)));
    assert_filtered(KEYS, scanning(&db));
}

#[test]
fn a_running_backfill_gives_them_to_stock_tables_which_stock_still_reads() {
    let folder = folder();
    fill(&DB::open(&uncompacted(options()), &folder).unwrap());
    let db = Db::open(&uncompacted(options()), &folder, &ranged().backfill(1 << 30)).unwrap();
    eventually(|| db.stats().backfill.unwrap().built == 3);
    assert_filtered(KEYS, scanning(&db));
    drop(db);
    check_keys(KEYS, scanning(&DB::open(&options(), &folder).unwrap()));
}

#[test]
fn under_a_memory_limit_they_go_first_and_come_back() {
    let (folder, limit) = (folder(), MemoryLimit::new(1 << 20));
    let db = open_filled(&folder, &ranged().memory_limit(&limit));
    let total = db.stats().total;
    assert_eq!(limit.used() as u64, total.filter_bytes + total.range_filter_bytes);
    limit.set(total.filter_bytes as usize + 200);
    assert_eq!(limit.used() as u64, total.filter_bytes);
    assert!(check_keys(KEYS, scanning(&db)) > u64::from(KEYS));
    assert_gated(&db, KEYS, gated(&db));
    limit.set(1 << 20);
    assert_filtered(KEYS, scanning(&db));
}

#[test]
fn another_order_of_keys_gets_none_and_is_told_why() {
    let (folder, reversed): (_, Options) =
        (folder(), changed(options(), "comparator=rocksdb.ReverseBytewiseComparator"));
    let db = Db::open(&reversed, &folder, &ranged()).unwrap();
    flush_keys(&db, 0..100);
    let mut how = ReadOptions::default();
    how.set_iterate_range(absent(9)..absent(7));
    assert_eq!(db.iterator_opt(rocksdb::IteratorMode::Start, how).count(), 2);
    let warnings = db.stats().warnings;
    assert!(warnings.len() == 1 && warnings[0].contains("bytewise"), "{warnings:?}");
    assert!(
        db.range_may_exist("x", "y")
            && Backfill::new(&ranged()).run(&folder).unwrap().built.is_empty()
    );
}

#[test]
#[cfg_attr(rocksdb_before_10_4, ignore = "RocksDB before 10.4 cannot read its format_version")]
fn the_golden_database_has_its_range_filters_used() {
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1-ranges-and-stock");
    let db = Db::open_for_read_only(&options(), golden, false, &ranged()).unwrap();
    assert_filtered(1000, scanning(&db));
    assert!(db.stats().tables().all(|table| table.from_sidecar));
    assert_gated(&db, 1000, gated(&db));
}
