//! Filters under a memory limit, and filters that are charged to a block cache.

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::stats::Unusable;

use crate::checks::*;
use crate::fake::{Cache, Db, Options, TableSpec};

fn db_with_cache(cache: &Cache) -> Db {
    Db::open_with(Options { cache: Some(cache.clone()), ..Options::default() })
}

#[test]
fn filters_shrink_to_a_lower_limit_and_regrow_under_a_higher_one() {
    let (limit, run) = (MemoryLimit::new(1 << 20), 0..5000);
    let db = Db::open_with(Options { memory_limit: Some(limit.clone()), ..Options::default() });
    let table = db.add_table(TableSpec::filtered(stored(run.clone())));
    let (full_size, keys) = (limit.used(), absent(run.clone()));
    let passed_at_full_size = db.gate_passes(&keys);

    limit.set(full_size / 2);
    db.catch_up();
    assert!((1..=full_size / 2).contains(&limit.used()), "{limit:?}");
    assert_eq!(db.stats().total.memory_bytes, limit.used() as u64);
    assert_eq!(table.filter_reads.calls(), 1, "shrinking needs no read");
    let cost = check_answers(&db, run.clone());
    assert!(cost.lookups > passed_at_full_size && cost.table_reads < cost.keys / 4, "{cost:?}");

    limit.set(1 << 20);
    db.catch_up();
    assert_eq!(limit.used(), full_size);
    assert_eq!(db.gate_passes(&keys), passed_at_full_size);
    assert_gated(&db, run);

    drop(db);
    assert_eq!(limit.used(), 0);
}

#[test]
fn a_block_cache_is_charged_for_filters_while_their_tables_live() {
    let cache = Cache::new(1 << 20);
    let db = db_with_cache(&cache);
    let tables = [LOW, HIGH].map(|run| db.add_table(TableSpec::filtered(stored(run))));
    assert_gated(&db, LOW);
    assert_eq!(cache.charged(), db.stats().total.memory_bytes);

    db.delete(&tables[0]);
    let remaining = db.stats_of(&tables[1]).counts.memory_bytes;
    assert_eq!(cache.charged(), remaining);
    cache.evict_placeholders();
    wait_until("the charge is renewed", || cache.charged() == remaining);
    assert_gated(&db, HIGH);

    drop(db);
    assert_eq!(cache.charged(), 0);
}

#[test]
fn the_oldest_filter_is_given_up_when_its_block_cache_shrinks() {
    let cache = Cache::new(1 << 20);
    let db = db_with_cache(&cache);
    let [old, new] = [LOW, HIGH].map(|run| db.add_table(TableSpec::filtered(stored(run))));
    let one_filter = db.stats_of(&new).counts.memory_bytes;

    // Filters may take half of a cache.
    cache.set_capacity(3 * one_filter as usize);
    wait_until("a filter is given up", || db.stats_of(&old).unusable == Some(Unusable::NoRoom));
    assert_eq!(cache.charged(), one_filter);
    check_answers(&db, LOW);
    assert_gated(&db, HIGH);
}

#[test]
fn a_strict_cache_with_no_room_leaves_a_table_unfiltered_until_it_has_some() {
    let cache = Cache::strict(1 << 20);
    cache.set_pinned(1 << 20);
    let db = db_with_cache(&cache);
    let table = db.add_table(TableSpec::filtered(stored(LOW)));
    let stats = db.stats_of(&table);
    assert_eq!((stats.unusable, stats.left_to_block_cache), (Some(Unusable::NoRoom), false));
    assert_eq!((stats.counts.tables_to_mend(), cache.charged()), (1, 0));
    assert_unfiltered(&db, LOW);

    cache.set_pinned(0);
    db.reopen_reader(&table);
    wait_until_gated(&db, LOW);
    assert_eq!(cache.charged(), db.stats().total.memory_bytes);
}
