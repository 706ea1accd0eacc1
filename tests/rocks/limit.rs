//! A limit on filter memory.

use std::sync::atomic::{AtomicBool, Ordering};

use rocksdb::{Cache, DB, Options};
use skipstone::{Db, MemoryLimit, Unusable, install};
use tempfile::TempDir;

use crate::fixture::*;

const KEYS: u32 = 16_000;

/// Eight tables, whose filters take about 32,000 bytes at 16 bits a key.
fn limited(options: Options, setting: &str, limit: &MemoryLimit) -> (Db, TempDir) {
    let folder = folder();
    let db =
        Db::open(&uncompacted(options), &folder, &config(setting).memory_limit(limit)).unwrap();
    flush_tables(&db, 8, KEYS / 8);
    limit.set(limit.bytes());
    (db, folder)
}

/// Checks every key, and gives the share of absent ones that the gate let through.
fn leak(db: &Db) -> f64 {
    let before = gate_stats(db).rejected;
    check_keys(KEYS, gated(db));
    1.0 - (gate_stats(db).rejected - before) as f64 / f64::from(KEYS)
}

#[test]
fn filters_lose_accuracy_by_degrees_and_recover() {
    let cases = [
        ("bloom:16", options(), 0.12),
        ("compact:16", options(), 0.012),
        ("compact:16", options_with(partitioned), 0.2),
    ];
    for (setting, options, at_half) in cases {
        let limit = MemoryLimit::new(1 << 20);
        let (db, _folder) = limited(options, setting, &limit);
        let (full, mut leaks) = (limit.used(), vec![leak(&db)]);
        for bytes in [full / 2, full / 4, 100, 0] {
            limit.set(bytes);
            assert!(
                limit.used() <= bytes && (bytes <= 100 || limit.used() > bytes * 3 / 4),
                "{limit:?}"
            );
            assert_eq!(db.stats().total.memory_bytes, limit.used() as u64);
            leaks.push(leak(&db));
        }
        assert!(
            leaks.is_sorted() && leaks[1] < at_half && leaks[2] < 0.8 && leaks[4] > 0.99,
            "{setting}: {leaks:?}"
        );
        assert!(db.stats().tables().all(|table| table.unusable == Some(Unusable::NoRoom)));
        limit.set(1 << 20);
        assert_eq!((limit.used(), db.stats().total.unusable_tables), (full, 0));
        assert!(leak(&db) <= leaks[0]);
    }
}

#[test]
fn stock_filters_are_dropped_least_useful_first() {
    let (folder, limit) = (folder(), MemoryLimit::new(6000));
    let db = Db::open(&uncompacted(options()), &folder, &config("stock:10").memory_limit(&limit))
        .unwrap();
    flush_keys(&db, 0..4000);
    (0..2).for_each(|table| flush_keys(&db, (table..4000).step_by(4)));
    limit.set(6000);
    let dropped: Vec<_> = db.stats().tables().map(|table| table.unusable.is_some()).collect();
    assert_eq!(dropped, [true, false, false]);
    check_keys(4000, gated(&db));
    assert!(db.stats().total.reads_skipped > 7000);
}

#[test]
fn databases_share_a_limit_and_inherit_the_room_of_one_that_closes() {
    let limit = MemoryLimit::new(40_000);
    let [(first, _kept), second] = [(); 2].map(|()| limited(options(), "compact:16", &limit));
    assert!((36_000..=40_000).contains(&limit.used()));
    assert!((0.0003..0.01).contains(&leak(&first)) && leak(&second.0) < 0.01);
    drop(second);
    eventually(|| first.stats().total.memory_bytes == first.stats().total.filter_bytes);
    drop(first);
    assert_eq!(limit.used(), 0);
}

#[test]
fn the_limit_is_never_exceeded_while_tables_come_and_go() {
    let (folder, limit, done) = (folder(), MemoryLimit::new(20_000), AtomicBool::new(false));
    let db = Db::open(&options(), &folder, &config("auto:16").memory_limit(&limit)).unwrap();
    flush_keys(&db, 0..1000);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..30).for_each(|table| flush_keys(&db, (table..30_000).step_by(30)));
            done.store(true, Ordering::Relaxed);
        });
        for index in (0..1000).cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
            assert!(limit.used() <= 20_000 && gated(&db)(&stored(index)));
        }
    });
    db.compact_range::<&str, &str>(None, None);
    // Nobody sets the limit here, so this is the background thread's doing.
    eventually(|| {
        let before = gate_stats(&db).rejected;
        check_keys(30_000, gated(&db));
        gate_stats(&db).rejected - before > 20_000 && limit.used() > 15_000
    });
}

#[test]
fn limited_filters_show_in_rocksdbs_properties_or_in_its_cache() {
    for charged in [false, true] {
        let (folder, cache) = (folder(), Cache::new_lru_cache(1 << 20));
        let limit =
            if charged { MemoryLimit::charged_to_block_cache(0) } else { MemoryLimit::new(0) };
        let mut options = uncompacted(options_with(|table| table.set_block_cache(&cache)));
        install(&mut options, &config("compact:16").memory_limit(&limit)).unwrap();
        let db = DB::open(&options, &folder).unwrap();
        flush_tables(&db, 8, KEYS / 8);
        let property = |name: &str| db.property_int_value(name).unwrap().unwrap() as usize;
        let both = || {
            [
                property("rocksdb.estimate-table-readers-mem"),
                property("rocksdb.block-cache-pinned-usage"),
            ]
        };
        let before = both();
        limit.set(20_000);
        let (shown, other) = (usize::from(charged), usize::from(!charged));
        assert!(
            (18_000..22_000).contains(&(both()[shown] - before[shown]))
                && both()[other] == before[other]
        );
        assert_filtered(KEYS, plain(&db));
    }
}

#[test]
fn a_charged_limit_takes_at_most_half_of_a_small_cache() {
    let (cache, limit) =
        (Cache::new_lru_cache(32_000), MemoryLimit::charged_to_block_cache(1 << 20));
    let (db, _folder) =
        limited(options_with(|table| table.set_block_cache(&cache)), "compact:16", &limit);
    assert!((14_000..=16_000).contains(&limit.used()) && leak(&db) < 0.02, "{}", db.stats());
}

#[test]
fn a_small_cache_is_shared_out_evenly_though_another_has_room() {
    let limit = MemoryLimit::charged_to_block_cache(1 << 20);
    let [(cramped, _first), (roomy, _second)] = [32_000, 8 << 20].map(|capacity| {
        let cache = Cache::new_lru_cache(capacity);
        limited(options_with(|table| table.set_block_cache(&cache)), "compact:16", &limit)
    });
    assert!(leak(&cramped) < 0.02 && leak(&roomy) < 0.001, "{}", cramped.stats());
}
