//! `Db`: every way that a key can arrive, and every way to ask for it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use rocksdb::backup::{BackupEngine, BackupEngineOptions, RestoreOptions};
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{ColumnFamilyTtl, DB, Env, MemtableFactory, ReadOptions};
use skipstone::{ColumnFamilyDescriptor, Db, ReadCounts};

use crate::fixture::*;

/// Half of the keys are in a table, and half in the memtable.
fn half_flushed(folder: &tempfile::TempDir) -> Db {
    let db = Db::open(&options(), folder, &bloom()).unwrap();
    flush_keys(&db, (0..1000).step_by(2));
    (1..1000).step_by(2).for_each(|index| db.put(stored(index), "value").unwrap());
    db
}

#[test]
fn every_form_of_read_is_gated() {
    fn found<T>(result: Result<Option<T>, rocksdb::Error>) -> bool {
        result.unwrap().is_some()
    }
    let (folder, how) = (folder(), ReadOptions::default());
    let db = half_flushed(&folder);
    let cf = db.cf_handle("default").unwrap();
    let reads: [&dyn Fn(&str) -> bool; 14] = [
        &|key| found(db.get(key)),
        &|key| found(db.get_opt(key, &how)),
        &|key| found(db.get_cf(&cf, key)),
        &|key| found(db.get_cf_opt(&cf, key, &how)),
        &|key| found(db.get_pinned(key)),
        &|key| found(db.get_pinned_opt(key, &how)),
        &|key| found(db.get_pinned_cf(&cf, key)),
        &|key| found(db.get_pinned_cf_opt(&cf, key, &how)),
        &|key| found(db.multi_get([&stored(1), key]).remove(1)),
        &|key| found(db.multi_get_opt([key, &stored(1)], &how).remove(0)),
        &|key| found(db.multi_get_cf([(&cf, key)]).remove(0)),
        &|key| found(db.multi_get_cf_opt([(&cf, key)], &how).remove(0)),
        &|key| found(db.batched_multi_get_cf(&cf, [&stored(2), key], false).remove(1)),
        &|key| found(db.batched_multi_get_cf_opt(&cf, [key], true, &how).remove(0)),
    ];
    reads.into_iter().for_each(|read| assert_gated(&db, 1000, read));
    let guesses: [&dyn Fn(&str) -> bool; 7] = [
        &|key| db.key_may_exist(key),
        &|key| db.key_may_exist_opt(key, &how),
        &|key| db.key_may_exist_cf(&cf, key),
        &|key| db.key_may_exist_cf_opt(&cf, key, &how),
        &|key| db.key_may_exist_cf_opt_value(&cf, key, &how).0,
        &|key| db.keys_may_exist(&[key])[0],
        &|key| db.keys_may_exist_cf(&cf, &[key])[0],
    ];
    for guess in guesses {
        assert_gated(&db, 1000, |key| guess(key) && plain(&db)(key));
    }
}

#[test]
fn reads_through_the_deref_and_through_snapshots_are_gated_and_counted_once() {
    let folder = folder();
    let db = half_flushed(&folder);
    let (inner, snapshot, cf): (&DB, _, _) = (&db, db.snapshot(), db.cf_handle("default").unwrap());
    // Neither of these changes what the snapshot sees.
    db.delete(stored(0)).and_then(|()| db.put(absent(0), "later")).unwrap();
    db.compact_range::<&str, &str>(None, None);
    assert_gated(&db, 1000, |key| snapshot.get(key).unwrap().is_some());
    assert_gated(&db, 1000, |key| {
        snapshot.multi_get([key, &stored(1)])[0].as_ref().unwrap().is_some()
    });
    db.put(stored(0), "value").and_then(|()| db.delete(absent(0))).unwrap();

    assert_gated(&db, 1000, plain(inner));
    assert_gated(&db, 1000, gated(&db));
    assert_gated(&db, 1000, |key| inner.get_pinned_cf(&cf, key).unwrap().is_some());
    assert_gated(&db, 1000, |key| {
        let values = inner.batched_multi_get_cf(&cf, [&stored(2), &absent(5), key], false);
        assert_eq!(values[0].as_ref().unwrap().as_deref(), Some(&b"value"[..]));
        values[2].as_ref().unwrap().is_some()
    });
    let all = |reads: ReadCounts| reads.rejected + reads.passed + reads.stood_aside;
    let reads = gate_stats(&db).reads;
    assert_eq!([reads.get, reads.multi_get, reads.transaction].map(all), [8000, 10_000, 0]);

    assert!((0..1000).all(|index| inner.key_may_exist(stored(index))));
    assert!((0..1000).filter(|&index| inner.key_may_exist(absent(index))).count() < 50);
    assert!(gate_stats(&db).reads.may_exist.rejected > 950);
}

#[test]
fn options_that_rocksdb_refuses_are_refused_through_the_deref_too() {
    let (folder, mut stamped) = (folder(), ReadOptions::default());
    let db = half_flushed(&folder);
    stamped.set_timestamp([1; 8]);
    assert!(DB::get_opt(&db, absent(1), &stamped).is_err());
    assert!(DB::multi_get_opt(&db, [absent(1)], &stamped)[0].is_err());
}

#[test]
fn a_ttl_database_is_gated_and_its_keys_still_expire() {
    let (folder, second) = (folder(), Duration::from_secs(1));
    let families = [("default", 3600 * second), ("brief", second)].map(|(name, ttl)| {
        ColumnFamilyDescriptor::new_with_ttl(name, options(), ColumnFamilyTtl::Duration(ttl))
    });
    let db =
        Db::open_cf_descriptors_with_ttl(&options(), &folder, families, second, &bloom()).unwrap();
    let brief = db.cf_handle("brief").unwrap();
    db.put_cf(&brief, "key", "value").unwrap();
    flush_keys(&db, 0..1000);
    assert_gated(&db, 1000, plain(&db));
    assert_eq!(db.get(stored(1)).unwrap().unwrap(), b"value");
    eventually(|| {
        db.put_cf(&brief, "a", "").and_then(|()| db.put_cf(&brief, "z", "")).unwrap();
        db.compact_range_cf::<&str, &str>(&brief, None, None);
        db.get_cf(&brief, "key") == Ok(None)
    });
}

#[test]
fn a_secondary_is_gated_as_it_follows_its_primarys_log_and_tables() {
    let (folder, scratch) = (folder(), folder());
    let primary = half_flushed(&folder);
    let db = Db::open_as_secondary(&options(), folder.path(), scratch.path(), &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    for round in 1..4 {
        (round * 1000..round * 1000 + 1000)
            .for_each(|index| primary.put(stored(index), "").unwrap());
        match round {
            2 => primary.flush().unwrap(),
            3 => primary.compact_range::<&str, &str>(None, None),
            _ => {}
        }
        db.try_catch_up_with_primary().unwrap();
        assert_gated(&db, round * 1000 + 1000, plain(&db));
    }
}

#[test]
fn a_change_that_rocksdb_sends_no_event_for_is_caught_up_with() {
    let folder = folder();
    let db = Db::open(&uncompacted(options()), &folder, &bloom()).unwrap();
    flush_tables(&db, 2, 1000);
    db.compact_range(Some(stored(0)), Some(stored(10)));
    db.delete_file_in_range("", "z").unwrap();
    assert_eq!(db.get(stored(5)), Ok(None));
    eventually(|| !db.keys_may_exist(&[stored(5)])[0] && db.stats().total.tables == 1);
}

#[test]
fn the_filters_only_batch_touches_no_block() {
    let folder = folder();
    let db = half_flushed(&folder);
    let keys: Vec<_> = (0..1000).flat_map(|index| [stored(index), absent(index)]).collect();
    let mut answers = Vec::new();
    assert_eq!(blocks_visited(|| answers = db.keys_may_exist(&keys)), 0);
    assert!(answers.iter().step_by(2).all(|&maybe| maybe));
    assert!(answers.iter().filter(|&&maybe| maybe).count() < 1040);
}

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn an_absent_key_allocates_nothing() {
    let folder = folder();
    let db = half_flushed(&folder);
    let keys: Vec<_> = (0..1000).map(absent).collect();
    assert_gated(&db, 1000, gated(&db));
    let read = || keys.iter().for_each(|key| assert_eq!(db.get(key), Ok(None)));
    // The second time round, false positives are remembered.
    read();
    let before = ALLOCATIONS.get();
    read();
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn keys_replayed_from_the_log_are_found() {
    let folder = folder();
    drop(half_flushed(&folder));
    let db = Db::open_for_read_only(&options(), &folder, false, &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    let unflushed = changed(options(), "avoid_flush_during_recovery=true");
    for options in [unflushed, options()] {
        let db = Db::open(&options, &folder, &bloom()).unwrap();
        assert_gated(&db, 1000, gated(&db));
    }
}

#[test]
fn ingested_keys_are_found_with_a_filter_or_without() {
    let folder = folder();
    let db = Db::open(&options(), folder.path().join("db"), &bloom()).unwrap();
    let (file, mut filtered) = (folder.path().join("outside"), options());
    skipstone::install(&mut filtered, &bloom()).unwrap();
    write_table(&filtered, &file, 0..1000);
    DB::ingest_external_file(&db, vec![&file]).unwrap();
    check_keys(1000, gated(&db));
    assert!(db.ingest_external_file(vec![folder.path().join("missing")]).is_err());
    assert_gated(&db, 1000, gated(&db));

    write_table(&options(), &file, 1000..1501);
    db.ingest_external_file(vec![&file]).unwrap();
    check_keys_in_turn(1500, gated(&db));
    assert_eq!(gate_stats(&db).stood_aside.unfiltered_table, 1000);
    assert_gated(&db, 1000, gated(&db));
}

#[test]
fn a_filter_policy_that_is_set_while_open_leaves_skipstone_in_place() {
    let folder = folder();
    let db = half_flushed(&folder);
    db.set_options(&[("block_based_table_factory", "{filter_policy=ribbonfilter:10}")]).unwrap();
    db.set_options(&[("write_buffer_size", "1000000")]).unwrap();
    check_keys(1000, gated(&db));
    flush_keys(&db, 1000..2000);
    assert_gated(&db, 2000, gated(&db));
    let is_ours = |table: &skipstone::TableStats| {
        matches!(table.kind, Some(skipstone::FilterKind::Skipstone(_)))
    };
    assert!(db.stats().tables().all(is_ours) && db.stats().warnings.is_empty(), "{}", db.stats());
}

#[test]
#[cfg_attr(feature = "multi-threaded-cf", expect(unused_mut, reason = "create_cf takes &self"))]
fn column_families_come_and_go_while_open() {
    let folder = folder();
    let mut db = Db::open_cf(&options(), &folder, ["first"], &bloom()).unwrap();
    for round in 1..4 {
        db.create_cf("second", &options()).unwrap();
        {
            let [first, second] = ["first", "second"].map(|name| db.cf_handle(name).unwrap());
            assert_eq!(db.get_cf(&second, stored(0)), Ok(None));
            (0..round * 300).for_each(|index| db.put_cf(&second, stored(index), "").unwrap());
            assert_gated(&db, round * 300, |key| db.get_cf(&second, key).unwrap().is_some());
            db.flush_cf(&second).unwrap();
            let values = db.multi_get_cf([&first, &second, &first].map(|cf| (cf, stored(5))));
            assert_eq!(values, [Ok(None), Ok(Some(vec![])), Ok(None)]);
        }
        assert_eq!(db.stats().total.tables, 1);
        db.drop_cf("second").unwrap();
        assert_eq!(db.stats().total.memory_bytes, 0);
    }
}

#[test]
#[cfg(feature = "multi-threaded-cf")]
fn column_families_made_or_dropped_through_the_deref_are_gated() {
    let folder = folder();
    let db = Db::open_cf(&options(), &folder, ["opened"], &bloom()).unwrap();
    DB::create_cf(&db, "created", &options()).unwrap();
    for name in ["opened", "created"] {
        let family = db.cf_handle(name).unwrap();
        (0..100).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
        db.flush_cf(&family).unwrap();
        DB::drop_cf(&db, name).unwrap();
        assert_gated(&db, 100, |key| db.get_cf(&family, key).unwrap().is_some());
    }
    assert!(db.stats().column_families.is_empty());
}

#[test]
fn another_kind_of_memtable_is_left_ungated() {
    let (folder, mut options) = (folder(), options());
    options.set_allow_concurrent_memtable_write(false);
    let mut vector = options.clone();
    vector.set_memtable_factory(MemtableFactory::Vector);
    let families = [ColumnFamilyDescriptor::new("vector", vector)];
    let db = Db::open_cf_descriptors(&options, &folder, families, &bloom()).unwrap();
    let family = db.cf_handle("vector").unwrap();
    (0..100).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
    check_keys(100, |key| db.get_cf(&family, key).unwrap().is_some());
    assert_eq!(gate_stats(&db).stood_aside.ungated_column_family, 200);
    assert!(db.stats().warnings[0].contains("\"vector\" is not gated"));
}

#[test]
fn the_gate_can_be_switched_off_and_on() {
    let folder = folder();
    let db = half_flushed(&folder);
    db.set_gate_enabled(false);
    flush_keys(&db, 1000..2000);
    assert_filtered(2000, gated(&db));
    assert_eq!((gate_stats(&db).rejected, gate_stats(&db).stood_aside.switched_off), (0, 4000));
    db.set_gate_enabled(true);
    assert_gated(&db, 2000, gated(&db));
}

#[test]
fn one_set_of_options_serves_two_gated_databases() {
    let (folders, options) = ([folder(), folder()], options());
    let [first, second] = folders.each_ref().map(|at| Db::open(&options, at, &bloom()).unwrap());
    flush_keys(&first, 0..500);
    flush_keys(&second, 0..1000);
    assert_gated(&first, 500, gated(&first));
    drop(first);
    assert_gated(&second, 1000, gated(&second));
}

#[test]
fn checkpoints_and_backups_carry_the_filters() {
    let (source, copies) = (folder(), folder());
    let [checkpoint, backups, restored] = ["a", "b", "c"].map(|name| copies.path().join(name));
    let db = half_flushed(&source);
    Checkpoint::new(&db).unwrap().create_checkpoint(&checkpoint).unwrap();
    let place = BackupEngineOptions::new(backups).unwrap();
    let mut engine = BackupEngine::open(&place, &Env::new().unwrap()).unwrap();
    engine.create_new_backup(&db).unwrap();
    engine.restore_from_latest_backup(&restored, &restored, &RestoreOptions::default()).unwrap();
    for copy in [checkpoint, restored] {
        let db = Db::open(&options(), copy, &bloom()).unwrap();
        assert_gated(&db, 1000, gated(&db));
    }
}

#[cfg(not(rocksdb_before_11))]
#[test]
fn a_batch_that_is_past_its_deadline_times_out_through_the_deref() {
    let folder = folder();
    let db = half_flushed(&folder);
    let (cf, mut how) = (db.cf_handle("default").unwrap(), ReadOptions::default());
    how.set_deadline(u64::MAX / 4);
    assert_gated(&db, 1000, |key| DB::multi_get_opt(&db, [key], &how)[0] != Ok(None));
    how.set_deadline(1);
    let late = DB::batched_multi_get_cf_opt(&db, &cf, [&absent(1)], false, &how).remove(0);
    assert_eq!(late.err().map(|error| error.kind()), Some(rocksdb::ErrorKind::TimedOut));
}

/// RocksDB then reads in the middle of a write, with a handle of another kind.
#[test]
fn merges_that_are_folded_as_they_are_written_are_read_back() {
    let (folder, mut options) = (folder(), options());
    options.set_merge_operator_associative("append", |_, old, operands| {
        Some(old.into_iter().chain(operands).flatten().copied().collect())
    });
    options.set_max_successive_merges(2);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    (0..7000).for_each(|index| db.merge(stored(index / 7), "x").unwrap());
    assert_gated(&db, 1000, |key| db.get(key).unwrap().is_some_and(|value| value == b"xxxxxxx"));
    assert_eq!(gate_stats(&db).stood_aside, Default::default());
}

#[test]
fn a_log_stops_a_read_only_open_just_where_it_stops_stock() {
    let folder = folder();
    drop(half_flushed(&folder));
    assert!(DB::open_for_read_only(&options(), &folder, true).is_ok());
    let db = Db::open_for_read_only(&options(), &folder, true, &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    assert!(DB::open_cf_for_read_only(&options(), &folder, ["default"], true).is_err());
    assert!(Db::open_cf_for_read_only(&options(), &folder, ["default"], true, &bloom()).is_err());
}
