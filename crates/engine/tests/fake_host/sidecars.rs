//! Which sidecars are used, and which are removed.

use std::sync::Arc;
use std::time::Duration;

use crate::checks::*;
use crate::fake::{Db, Options, Table, TableSpec};

fn add_with_sidecar(db: &Db, spec: TableSpec) -> Arc<Table> {
    let table = db.write_table(spec);
    db.disk.write_sidecar(&table);
    db.ingest(&table);
    table
}

#[test]
fn a_sidecar_is_preferred_to_the_tables_own_filter() {
    for spec in [TableSpec::filtered, TableSpec::damaged, TableSpec::unfiltered] {
        let db = Db::open();
        let table = add_with_sidecar(&db, spec(stored(LOW)));
        let stats = db.stats_of(&table);
        assert_eq!((stats.from_sidecar, stats.unusable, stats.sidecar_problem), (true, None, None));
        assert_eq!(table.filter_reads.calls(), 0);
        assert_gated(&db, LOW);
    }
}

/// Asserts that a sidecar is ignored after `spoil`, and that the table's own filter serves. Returns the
/// reason that is reported.
#[track_caller]
fn reason_for_ignoring(spoil: impl FnOnce(&Db, &Table)) -> String {
    let db = Db::open();
    let table = db.write_table(TableSpec::filtered(stored(LOW)));
    db.disk.write_sidecar(&table);
    spoil(&db, &table);
    db.ingest(&table);
    assert_gated(&db, LOW);
    let stats = db.stats_of(&table);
    assert_eq!((stats.from_sidecar, stats.unusable), (false, None));
    stats.sidecar_problem.expect("no reason is reported")
}

#[test]
fn a_damaged_sidecar_is_ignored_and_reported() {
    let harms: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[0] ^= 1,
        |bytes| *bytes.iter_mut().nth_back(20).unwrap() ^= 1,
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for harm in harms {
        reason_for_ignoring(|db, table| {
            let mut bytes = db.disk.files.contents(&table.sidecar_path()).unwrap();
            harm(&mut bytes);
            db.disk.files.put(&table.sidecar_path(), bytes);
        });
    }
}

#[test]
fn an_unreadable_sidecar_is_ignored_and_reported() {
    assert_eq!(reason_for_ignoring(|db, _| db.disk.files.reads.fail("I/O error")), "I/O error");
}

#[test]
fn a_sidecar_of_another_table_is_ignored_and_reported() {
    let reason = reason_for_ignoring(|db, table| {
        let other = db.write_table(TableSpec::filtered(stored(HIGH)));
        db.disk.write_sidecar(&other);
        db.disk
            .files
            .put(&table.sidecar_path(), db.disk.files.contents(&other.sidecar_path()).unwrap());
    });
    assert!(reason.contains("another table"), "{reason}");
}

#[test]
fn a_failed_read_of_a_sidecar_is_retried() {
    let db = Db::open();
    db.disk.files.reads.fail("I/O error");
    let table = add_with_sidecar(&db, TableSpec::unfiltered(stored(LOW)));
    assert_unfiltered(&db, LOW);

    db.disk.files.reads.repair();
    db.reopen_reader(&table);
    wait_until_gated(&db, LOW);
}

#[test]
fn the_sidecars_of_dead_tables_go_and_those_of_live_tables_stay() {
    let (db, [live, compacted, unlisted, dead_before_open]) =
        Db::open_existing(Options::default(), |db| {
            db.send_events(false);
            let runs = [LOW, HIGH, 2000..2100, 3000..3100];
            let tables = runs.map(|run| db.write_table(TableSpec::unfiltered(stored(run))));
            tables.iter().for_each(|table| db.disk.write_sidecar(table));
            tables[..2].iter().for_each(|table| db.list_unopened(table));
            db.delete(&tables[3]);
            db.send_events(true);
            tables
        });
    let has_sidecar = |table: &Table| db.disk.files.exists(&table.sidecar_path());
    wait_until("the sidecar from before the open is gone", || !has_sidecar(&dead_before_open));

    db.catch_up();
    db.delete(&compacted);
    wait_until("the compacted table's sidecar is gone", || !has_sidecar(&compacted));
    // A table that a compaction has just written is on disk before any version lists it.
    assert!(has_sidecar(&live) && has_sidecar(&unlisted));
    assert_eq!(db.disk.files.removals.calls(), 2);
    assert_gated(&db, LOW);
}

#[test]
fn the_sidecar_of_a_databases_last_table_goes() {
    let db = Db::open();
    let table = add_with_sidecar(&db, TableSpec::unfiltered(stored(LOW)));
    db.delete(&table);
    wait_until("the sidecar is gone", || !db.disk.files.exists(&table.sidecar_path()));
}

#[test]
fn a_plain_table_in_the_folder_does_not_keep_a_dead_sidecar() {
    let (db, sidecar) = Db::open_existing(Options::default(), |db| {
        db.send_events(false);
        let table = db.write_table(TableSpec::unfiltered(stored(LOW)));
        db.disk.write_sidecar(&table);
        let plain_table = [[0; 8], 0x8242_2296_63bf_9564_u64.to_le_bytes()].concat();
        db.disk.files.put(&table.path.with_file_name("999999.sst"), plain_table);
        db.delete(&table);
        db.send_events(true);
        table.sidecar_path()
    });
    wait_until("the sidecar is gone", || !db.disk.files.exists(&sidecar));
}

#[test]
fn a_dead_sidecar_goes_after_a_slow_open() {
    let (db, sidecar) = Db::open_existing(Options::default(), |db| {
        db.send_events(false);
        let table = db.write_table(TableSpec::unfiltered(stored(LOW)));
        db.disk.write_sidecar(&table);
        db.delete(&table);
        db.send_events(true);
        // The background thread searches meanwhile, when it cannot remove anything yet.
        std::thread::sleep(Duration::from_secs(3));
        table.sidecar_path()
    });
    wait_until("the sidecar is gone", || !db.disk.files.exists(&sidecar));
}
