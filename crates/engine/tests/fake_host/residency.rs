//! Filters that come into memory and leave it with the lookups, where the user has bounded memory.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::stats::Unusable;

use crate::checks::*;
use crate::fake::{Cache, Db, Options, Table, TableSpec};

/// A table of this many keys has a filter of 25 KB, so ten of them use up the allowance for permanent filters.
const KEYS: u32 = 20_000;

/// A period that no test lasts, so that only [`end_period`] ends one.
const NEVER: Duration = Duration::from_secs(3600);

fn run(place: u32) -> Range<u32> {
    place * KEYS..(place + 1) * KEYS
}

/// A database in which any further table of [`KEYS`] keys is on demand. Returns the permanent filters' bytes.
fn beyond_the_allowance(options: Options) -> (Db, u64) {
    let db = Db::open_with(options);
    db.installation.catalog().set_traffic_period(NEVER);
    (100..110).for_each(|place| drop(db.add_table(TableSpec::filtered(stored(run(place))))));
    let bytes = db.stats().total.memory_bytes;
    assert!((240_000..=256 << 10).contains(&bytes), "{bytes}");
    (db, bytes)
}

fn cached_in(cache: &Cache) -> Options {
    Options { cache: Some(cache.clone()), ..Options::default() }
}

fn few_open_files() -> Options {
    Options { max_open_files: 20, ..Options::default() }
}

fn miss(db: &Db, place: u32, times: usize) {
    assert!(!absent(run(place)).iter().take(times).any(|key| db.get(key)));
}

/// Looks absent keys up until the background threads have given the table's filter to the gate.
fn warm(db: &Db, place: u32) {
    let keys = &absent(run(place))[..200];
    wait_until("the gate rejects absent keys", || {
        let before = db.lookups();
        assert!(!keys.iter().any(|key| db.get(key)));
        is_few(db.lookups() - before, keys.len())
    });
}

fn end_period(db: &Db) {
    db.installation.catalog().review_traffic();
    db.catch_up();
}

#[track_caller]
fn assert_cold(db: &Db, table: &Table) {
    db.catch_up();
    let stats = db.stats_of(table);
    assert!(stats.cold && stats.counts.memory_bytes == 0 && stats.unusable.is_none(), "{stats:?}");
}

#[test]
fn a_cached_filter_is_held_from_the_first_misses_until_they_stop() {
    let cache = Cache::new(8 << 20);
    let (db, permanent) = beyond_the_allowance(cached_in(&cache));
    let [busy, idle] = [0, 1].map(|place| db.add_table(TableSpec::filtered(stored(run(place)))));
    assert!(stored(run(0)).iter().all(|key| db.get(key)));
    let reads = db.table_reads();
    miss(&db, 0, 10);
    assert!(db.table_reads() <= reads + 1, "the block cache serves a cold filter");
    assert_cold(&db, &busy);
    let stats = db.stats();
    assert_eq!((stats.total.tables_to_mend(), stats.warnings), (0, vec![]));
    assert_eq!(cache.charged(), permanent);

    for _ in 0..2 {
        warm(&db, 0);
        for _ in 0..3 {
            assert_gated(&db, 0..1000);
            end_period(&db);
        }
        assert_eq!(cache.charged(), permanent + db.stats_of(&busy).counts.filter_bytes);
        assert!(stored(run(0)).iter().all(|key| db.get(key)));
        end_period(&db);
        assert_cold(&db, &busy);
        assert_eq!(cache.charged(), permanent);
    }
    assert_cold(&db, &idle);
    let reads = [busy, idle].map(|table| table.filter_reads.calls());
    assert_eq!(reads, [0, 0], "a whole filter is copied from the cache");
}

#[test]
fn a_filter_that_misses_have_just_brought_in_outlasts_its_reader() {
    let (db, _) =
        beyond_the_allowance(Options { max_open_files: 20, ..cached_in(&Cache::new(8 << 20)) });
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    for key in absent(run(0)) {
        assert!(!db.get(&key));
        db.catch_up();
        if !db.stats_of(&table).cold {
            break;
        }
    }
    db.close_reader(&table);
    assert!(db.stats_of(&table).kind.is_some());
}

#[test]
fn the_loading_thread_frees_an_idle_filter() {
    let (db, permanent) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    warm(&db, 0);
    let filter = Arc::downgrade(&db.reader(&table).table().filter.load_full().unwrap());
    db.installation.catalog().set_traffic_period(Duration::ZERO);
    wait_until("the filter is freed", || filter.strong_count() == 0);
    assert_eq!(db.stats().total.memory_bytes, permanent);
    check_answers(&db, run(0));
}

#[test]
fn a_partitioned_filter_is_read_only_after_enough_misses() {
    let (db, _) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    let table = db.add_table(TableSpec { filter_blocks: 6, ..TableSpec::filtered(stored(run(0))) });
    miss(&db, 0, 20);
    assert_cold(&db, &table);
    assert_eq!(table.filter_reads.calls(), 0);
    miss(&db, 0, 10);
    db.catch_up();
    assert_gated(&db, run(0));
}

#[test]
fn a_filter_with_no_room_stays_in_the_cache_and_takes_the_place_of_an_idle_one() {
    // Filters may take half of a cache, which here is room for eleven.
    let cache = Cache::new(580_000);
    let (db, permanent) = beyond_the_allowance(cached_in(&cache));
    let [first, second] = [0, 1].map(|place| db.add_table(TableSpec::filtered(stored(run(place)))));
    warm(&db, 0);
    assert_only_shim_filters(&db, run(1));
    assert_cold(&db, &second);
    (0..2).for_each(|_| end_period(&db));
    assert_cold(&db, &first);
    warm(&db, 1);

    cache.set_capacity(2 * permanent as usize + 1000);
    wait_until("the charge falls", || cache.charged() == permanent);
    let keys = absent(run(1));
    wait_until("the gate lets the filter go", || db.gate_passes(&keys) == keys.len());
    assert_cold(&db, &second);
    assert_only_shim_filters(&db, run(1));
}

#[test]
fn tables_that_stay_closed_are_not_read_until_lookups_reach_them() {
    let (db, tables) = Db::open_existing(few_open_files(), |db| {
        let write = |it: u32| db.write_table(TableSpec::filtered(stored(100 * it..100 * (it + 1))));
        Vec::from_iter((0..600).map(write).inspect(|table| db.list_unopened(table)))
    });
    wait_until("the queue is empty", || db.installation.catalog().queued() == 0);
    let read = tables.iter().filter(|table| table.filter_reads.calls() > 0).count();
    assert!((1..256).contains(&read), "{read}");
    let stats = db.stats();
    assert_eq!(stats.tables().filter(|table| table.cold).count(), 600 - read);
    assert_eq!((stats.total.tables_to_mend(), stats.warnings), (0, vec![]));

    // One absent key for each table is enough, though RocksDB closes each table again.
    for (place, table) in (0..).zip(&tables) {
        assert!(!db.get(&key(200 * place + 1)));
        db.get(&key(200 * place + 3));
        db.close_reader(table);
    }
    db.catch_up();
    let before = db.lookups();
    assert!(!absent(0..60_000).iter().any(|key| db.get(key)));
    assert!(is_few(db.lookups() - before, 60_000));
    assert!(tables.iter().all(|table| table.filter_reads.calls() == 1));
}

#[test]
fn a_filter_outside_the_cache_stays_while_its_table_is_open_and_outlasts_that_only_if_used() {
    let (db, permanent) = beyond_the_allowance(few_open_files());
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    (0..3).for_each(|_| end_period(&db));
    assert!(db.stats_of(&table).kind.is_some());
    assert!(db.get(&key(0)));
    db.close_reader(&table);
    assert_cold(&db, &table);

    miss(&db, 0, 10);
    db.close_reader(&table);
    db.catch_up();
    assert!(is_few(db.gate_passes(&absent(run(0))), KEYS as usize));
    assert_eq!(table.filter_reads.calls(), 2);
    (0..2).for_each(|_| end_period(&db));
    assert_cold(&db, &table);
    assert_eq!(db.stats().total.memory_bytes, permanent);
    check_answers(&db, run(0));
}

#[test]
fn asking_the_gate_alone_brings_a_cold_filter_in() {
    let (db, _) = beyond_the_allowance(few_open_files());
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    db.close_reader(&table);
    assert_cold(&db, &table);
    wait_until_gated(&db, run(0));
}

#[test]
fn a_cold_table_reports_a_missing_filter_and_not_one_that_is_in_a_sidecar() {
    let (db, _) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    // This leaves no room in the allowance even for a table without a filter.
    let filler =
        |it: u32| TableSpec::filtered(stored(run(200 + it).start..run(200 + it).start + 9));
    (0..12).for_each(|it| drop(db.add_table(filler(it))));
    let bare = db.add_table(TableSpec::unfiltered(stored(run(0))));
    assert_eq!(db.stats_of(&bare).unusable, Some(Unusable::Missing));

    let mended = db.write_table(TableSpec::unfiltered(stored(run(1))));
    db.disk.write_sidecar(&mended);
    db.ingest(&mended);
    assert_cold(&db, &mended);
    assert!(db.stats_of(&mended).from_sidecar);
    warm(&db, 1);
    assert_gated(&db, run(1));
}

#[test]
fn a_cold_filter_that_could_not_be_read_is_read_later() {
    let (db, _) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    let table = db.add_table(TableSpec { filter_blocks: 2, ..TableSpec::filtered(stored(run(0))) });
    table.filter_reads.fail("I/O error");
    miss(&db, 0, 100);
    db.catch_up();
    assert!(matches!(db.stats_of(&table).unusable, Some(Unusable::Unreadable(_))));
    check_answers(&db, 0..1000);
    table.filter_reads.repair();
    warm(&db, 0);
    assert_eq!(db.stats_of(&table).unusable, None);
}

#[test]
fn a_deleted_table_gives_back_its_part_of_the_allowance() {
    let (db, _) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    db.delete(&db.tables_at(0)[0]);
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    assert!(db.stats_of(&table).kind.is_some());
}

#[test]
fn all_filters_can_be_loaded_on_request_and_then_stay() {
    let (db, _) = beyond_the_allowance(cached_in(&Cache::new(8 << 20)));
    let table = db.add_table(TableSpec::filtered(stored(run(0))));
    assert_cold(&db, &table);
    db.installation.load_all_filters();
    (0..3).for_each(|_| end_period(&db));
    assert!(db.stats().tables().all(|table| table.kind.is_some()));
    db.delete(&table);
}

#[test]
fn with_no_bound_on_memory_every_filter_stays() {
    let (db, _) = beyond_the_allowance(Options::default());
    db.add_table(TableSpec::filtered(stored(run(0))));
    (0..3).for_each(|_| end_period(&db));
    assert!(db.stats().tables().all(|table| table.kind.is_some()));
}

#[test]
fn a_memory_limit_favours_the_filters_that_save_reads() {
    let limit = MemoryLimit::new(1 << 20);
    let db = Db::open_with(Options { memory_limit: Some(limit.clone()), ..Options::default() });
    db.installation.catalog().set_traffic_period(NEVER);
    let tables = [0, 1, 2, 3].map(|place| db.add_table(TableSpec::filtered(stored(run(place)))));
    let full = limit.used() as u64 / 4;
    let bytes = |place: u32| db.stats_of(&tables[place as usize]).counts.memory_bytes;
    limit.set(full as usize * 5 / 4);
    assert!((0..4).all(|place| bytes(place) < full / 2), "with no traffic they share alike");

    for busy in [0, 3] {
        // The other tables get only lookups that find their keys.
        let period = || {
            miss(&db, busy, 19_000);
            (0..4).for_each(|it| assert!(stored(run(it))[..2000].iter().all(|key| db.get(key))));
            end_period(&db);
        };
        (0..12).for_each(|_| period());
        wait_until("the busy filter grows", || bytes(busy) > full * 3 / 4);
        limit.set(limit.bytes());
        let cost = check_answers(&db, run(busy));
        assert!(is_few(cost.table_reads, cost.keys), "{cost:?}");

        let reads = || tables.iter().map(|table| table.filter_reads.calls()).sum::<usize>();
        let before = reads();
        (0..4).for_each(|_| period());
        limit.set(limit.bytes());
        assert!(reads() <= before + 1, "steady traffic moves no filter");
    }
}
