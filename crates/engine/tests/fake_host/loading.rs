//! Reading a table's filter: retries, files that are not what they should be, and tables that close.

use std::sync::Arc;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::stats::Unusable;

use crate::checks::*;
use crate::fake::{Db, Options, TableSpec};

/// The engine's first retry comes after about three seconds, which makes this the slowest test.
#[test]
fn a_failed_read_is_retried_and_a_damaged_filter_is_not() {
    let db = Db::open();
    let damaged = db.add_table(TableSpec::damaged(stored(LOW)));
    let unreadable = db.write_table(TableSpec::filtered(stored(HIGH)));
    unreadable.filter_reads.fail("I/O error");
    db.ingest(&unreadable);
    assert_unfiltered(&db, HIGH);

    unreadable.filter_reads.repair();
    wait_until_gated(&db, HIGH);
    assert_eq!(db.stats_of(&unreadable).unusable, None);
    db.reopen_reader(&damaged);
    assert_eq!(damaged.filter_reads.calls(), 1);
    assert_unfiltered(&db, LOW);
}

#[test]
fn another_file_under_a_tables_name_is_not_trusted() {
    let db = Db::open();
    let table = db.write_table(TableSpec::filtered(stored(LOW)));
    let same_size = db.write_table(TableSpec::filtered(stored(HIGH)));
    db.disk.put_table_at(&table.path, &same_size);
    db.list_unopened(&table);
    db.catch_up();
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
    assert_eq!(same_size.filter_reads.calls(), 0);
    let reason = db.stats_of(&table).unusable;
    assert!(
        matches!(&reason, Some(Unusable::Unreadable(it)) if it.contains("MANIFEST")),
        "{reason:?}"
    );

    db.disk.put_table_at(&table.path, &table);
    db.reopen_reader(&table);
    assert_gated(&db, LOW);
}

#[test]
fn a_filter_matched_by_size_alone_is_given_up_when_the_database_opens_a_different_file() {
    let db = Db::open();
    let table =
        db.write_table(TableSpec { listed_by_size: true, ..TableSpec::filtered(stored(LOW)) });
    let same_size = db.write_table(TableSpec::filtered(stored(HIGH)));
    db.disk.put_table_at(&table.path, &same_size);
    db.list_unopened(&table);
    db.catch_up();

    db.disk.put_table_at(&table.path, &table);
    db.reopen_reader(&table);
    assert_only_shim_filters(&db, LOW);
    assert!(db.stats().tables().any(|it| it.unusable == Some(Unusable::Contradicted)));
}

#[test]
fn a_table_that_closes_during_its_load_keeps_no_filter() {
    let limit = MemoryLimit::new(1 << 20);
    let db = Db::open_with(Options { memory_limit: Some(limit.clone()), ..Options::default() });
    let table = db.write_table(TableSpec::filtered(stored(LOW)));
    let load = table.filter_reads.block();
    db.queue_load(&table);
    load.wait_for_call();
    let entry = db.installation.catalog().tables().remove(0).table;

    db.send_events(false);
    db.compact(std::slice::from_ref(&table), 1, |keys| vec![TableSpec::filtered(keys)]);
    db.catch_up();
    assert!(entry.is_closed());
    drop(load);
    wait_until("the load has ended", || Arc::strong_count(&entry) == 1);

    assert!(entry.filter.load().is_none());
    let total = db.stats().total;
    assert_eq!((total.tables, total.memory_bytes), (1, limit.used() as u64));
    assert_gated(&db, LOW);
}

#[test]
fn the_shim_and_the_gate_share_one_copy_that_goes_with_the_table() {
    let db = Db::open();
    let table = db.add_table(TableSpec::filtered(stored(LOW)));
    let filter = Arc::downgrade(&db.reader(&table).table().filter.load_full().unwrap());
    assert_gated(&db, LOW);

    // The gate keeps the filter while the table is closed, and the next reader gets the same one.
    db.close_reader(&table);
    assert!(is_few(db.gate_passes(&absent(LOW)), LOW.len()));
    db.gate().set_enabled(false);
    assert_only_shim_filters(&db, LOW);
    assert_eq!(
        db.reader(&table).table().filter.load().as_ref().map(Arc::as_ptr),
        Some(filter.as_ptr())
    );
    assert_eq!((table.filter_reads.calls(), db.stats().total.tables), (1, 1));

    db.delete(&table);
    wait_until("the filter is freed", || filter.strong_count() == 0);
}
