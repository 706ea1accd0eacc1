//! The background threads that load filters and keep the gate up to date.

use crate::checks::*;
use crate::fake::{Db, Options, TableSpec};

#[test]
fn the_filters_of_many_tables_load_in_the_background_after_an_open() {
    let (db, ()) = Db::open_existing(Options::default(), |db| {
        let write =
            |place: u32| db.write_table(TableSpec::filtered(stored(20 * place..20 * (place + 1))));
        // An open reads at most 256 filters itself.
        (0..300).map(write).for_each(|table| db.list_unopened(&table));
    });
    wait_until("the queue is empty", || db.installation.catalog().queued() == 0);
    assert!(db.stats().tables().all(|table| table.kind.is_some()));
    wait_until_gated(&db, 0..6000);
}

#[test]
fn a_table_that_no_event_announced_is_found_and_loaded() {
    let db = Db::open();
    db.list_unopened(&db.write_table(TableSpec::filtered(stored(LOW))));
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
    wait_until_gated(&db, LOW);
}

#[test]
fn loading_goes_on_after_a_panic_in_a_host_call() {
    let db = Db::open();
    let table = db.write_table(TableSpec::filtered(stored(LOW)));
    table.filter_reads.panic_in_next(1);
    db.queue_load(&table);
    table.filter_reads.wait_for_panics();
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
    wait_until_gated(&db, LOW);
}

#[test]
fn the_gate_catches_up_after_a_panic_in_a_host_call() {
    let db = Db::open();
    db.data.version_reads.panic_in_next(1);
    db.send_events(false);
    db.add_table(TableSpec::filtered(stored(LOW)));
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
    db.data.version_reads.wait_for_panics();
    wait_until_gated(&db, LOW);
}

#[test]
fn a_table_whose_load_always_panics_does_not_hold_up_the_others() {
    let db = Db::open();
    let [bad, good] = [LOW, HIGH].map(|run| db.write_table(TableSpec::filtered(stored(run))));
    bad.filter_reads.panic_in_next(usize::MAX);
    db.queue_load(&bad);
    db.queue_load(&good);
    wait_until_gated(&db, HIGH);
}

#[test]
fn the_gate_gives_up_a_distrusted_filter_after_a_panic_in_a_host_call() {
    let db = Db::open();
    let table = db
        .add_table(TableSpec { hidden_keys: stored(100..200), ..TableSpec::filtered(stored(LOW)) });
    db.data.version_reads.panic_in_next(1);
    db.installation.catalog().distrust(db.reader(&table).table());
    db.data.version_reads.wait_for_panics();
    db.catch_up();
    assert_eq!(db.gate_passes(&stored(LOW)), LOW.len());
}
