//! Each state of a table's filter: how it is reached, what lookups cost in it, and what the statistics say.

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::filter::layout::Layout;
use skipstone_core::stats::{FilterKind, Unusable};

use crate::checks::*;
use crate::fake::{Cache, Db, Options, TableSpec};

#[test]
fn unread_and_then_resident() {
    let db = Db::open();
    let table = db.write_table(TableSpec::filtered(stored(LOW)));
    let load = table.filter_reads.block();
    db.queue_load(&table);
    load.wait_for_call();
    db.installation.db_state.catch_up();
    let stats = db.stats_of(&table);
    assert_eq!((stats.kind, stats.unusable, stats.counts.memory_bytes), (None, None, 0));
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
    assert_eq!(db.gate_stats().stood_aside.unfiltered_table, LOW.len() as u64);

    drop(load);
    wait_until_gated(&db, LOW);
    let stats = db.stats_of(&table);
    assert_eq!((stats.kind, stats.unusable), (Some(FilterKind::Skipstone(Layout::Compact)), None));
    assert!(
        stats.counts.filter_bytes > 0 && stats.counts.memory_bytes >= stats.counts.filter_bytes
    );
}

#[test]
fn no_keys() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    let table = db.add_table(TableSpec {
        range_tombstone: Some([key(0), key(9999)]),
        ..TableSpec::default()
    });
    let stats = db.stats_of(&table);
    assert_eq!((stats.kind, stats.unusable), (None, None));
    assert_eq!(db.stats().total.unusable_tables, 0);
    assert_gated(&db, LOW);
}

#[test]
fn resident_with_a_damaged_partition() {
    let db = Db::open();
    let table = db.add_table(TableSpec {
        filter_blocks: 2,
        ..TableSpec::damaged(stored(LOW.start..HIGH.end))
    });
    let stats = db.stats_of(&table);
    assert!(
        stats.kind.is_some() && matches!(stats.unusable, Some(Unusable::Damaged(_))),
        "{stats:?}"
    );
    assert_unfiltered(&db, LOW);
    assert_gated(&db, HIGH);
}

#[test]
fn evicted() {
    let limit = MemoryLimit::new(0);
    let db = Db::open_with(Options { memory_limit: Some(limit.clone()), ..Options::default() });
    let table = db.add_table(TableSpec::filtered(stored(LOW)));
    let stats = db.stats_of(&table);
    assert_eq!((stats.kind, stats.unusable), (None, Some(Unusable::NoRoom)));
    assert_eq!((stats.counts.memory_bytes, stats.counts.unfiltered_by_choice), (0, 1));
    assert_unfiltered(&db, LOW);

    limit.set(1 << 20);
    assert_eq!(db.stats_of(&table).unusable, None);
    wait_until_gated(&db, LOW);
}

#[test]
fn in_the_block_cache() {
    let cache = Cache::new(100);
    let db = Db::open_with(Options { cache: Some(cache.clone()), ..Options::default() });
    let intact = db.add_table(TableSpec::filtered(stored(LOW)));
    let damaged = db.add_table(TableSpec::damaged(stored(HIGH)));
    assert_only_shim_filters(&db, LOW);
    assert_unfiltered(&db, HIGH);

    let (intact, damaged) = (db.stats_of(&intact), db.stats_of(&damaged));
    assert!(intact.left_to_block_cache && intact.unusable.is_none(), "{intact:?}");
    assert!(
        damaged.left_to_block_cache && matches!(damaged.unusable, Some(Unusable::Damaged(_))),
        "{damaged:?}"
    );
    assert_eq!((db.stats().total.memory_bytes, cache.charged()), (0, 0));
}

#[test]
fn unusable() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    let reason_for = |spec: TableSpec, failure: Option<Unusable>| {
        let table = db.write_table(spec);
        failure.into_iter().for_each(|failure| table.filter_reads.fail_with(failure));
        db.ingest(&table);
        assert_unfiltered(&db, HIGH);
        assert_gated(&db, LOW);
        let stats = db.stats_of(&table);
        assert_eq!((stats.kind, stats.counts.tables_to_mend()), (None, 1));
        db.delete(&table);
        stats.unusable
    };
    assert_eq!(reason_for(TableSpec::unfiltered(stored(HIGH)), None), Some(Unusable::Missing));
    assert!(matches!(
        reason_for(TableSpec::damaged(stored(HIGH)), None),
        Some(Unusable::Damaged(_))
    ));
    for failure in
        [Unusable::Damaged("bad checksum".into()), Unusable::Unreadable("I/O error".into())]
    {
        assert_eq!(
            reason_for(TableSpec::filtered(stored(HIGH)), Some(failure.clone())),
            Some(failure)
        );
    }
}
