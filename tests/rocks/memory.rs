//! Where filters are held, and when they are freed.

use rocksdb::{Cache, DB, Options};
use skipstone::{Db, install};

use crate::fixture::*;

fn cached_in(cache: &Cache, partitions: bool) -> Options {
    let mut options = options_with(|table| {
        table.set_block_cache(cache);
        table.set_cache_index_and_filter_blocks(true);
        if partitions {
            partitioned(table);
            table.set_block_size(4096);
        }
    });
    options.set_disable_auto_compactions(true);
    options
}

#[test]
fn filters_stay_within_a_block_cache_that_is_too_small_for_them() {
    const CAPACITY: usize = 64 << 10;
    for partitions in [false, true] {
        let (folder, cache) = (folder(), Cache::new_lru_cache(CAPACITY));
        let mut options = cached_in(&cache, partitions);
        let filters = install(&mut options, &config("bloom:40")).unwrap();
        let db = DB::open(&options, &folder).unwrap();
        flush_tables(&db, 16, 1000);
        check_keys(16_000, plain(&db));
        let total = filters.stats().total;
        assert!(total.filter_bytes > CAPACITY as u64 && total.reads_skipped > 15_900, "{total:?}");
        assert!((1..=CAPACITY as u64 / 2).contains(&total.memory_bytes), "{total:?}");
        assert!(cache.get_usage() <= CAPACITY);
    }
}

#[test]
fn the_gate_works_with_the_settings_of_large_deployments_and_charges_the_cache() {
    let (folder, cache) = (folder(), Cache::new_lru_cache(8 << 20));
    let mut options = cached_in(&cache, true);
    options.set_max_open_files(20);
    flush_tables(&Db::open(&options, &folder, &bloom()).unwrap(), 40, 500);
    let idle = cache.get_pinned_usage();

    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, 20_000, gated(&db));
    let total = db.stats().total;
    assert_eq!(total.tables, 40);
    assert!(total.memory_bytes > 25_000 && cache.get_pinned_usage() as u64 >= total.memory_bytes);
    drop(db);
    assert_eq!(cache.get_pinned_usage(), idle);
}

#[test]
fn there_is_one_copy_of_each_filter_and_it_goes_with_its_table() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &config("bloom:40")).unwrap();
    let readers = || db.property_int_value("rocksdb.estimate-table-readers-mem").unwrap().unwrap();
    (0..3).for_each(|_| flush_keys(&db, 0..20_000));
    assert!((300_000..301_000).contains(&db.stats().total.memory_bytes));
    assert!((300_000..330_000).contains(&readers()));
    db.compact_range::<&str, &str>(None, None);
    assert!((100_000..101_000).contains(&db.stats().total.memory_bytes), "{}", db.stats());
    assert!(gate_stats(&db).memory_bytes < (64 << 20) * 3 / 100);
}
