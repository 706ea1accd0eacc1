//! The background thread that builds sidecars for tables that lack a usable filter.

use std::sync::Arc;

use skipstone_core::budget::tree::Tree;
use skipstone_core::settings::Settings;
use skipstone_core::stats::BackfillStats;
use skipstone_engine::backfill::assess::Assessment;
use skipstone_engine::backfill::build::{Failure, SidecarBuild};
use skipstone_engine::host::TableSource;

use crate::checks::*;
use crate::fake::{Db, Family, Options, Table, TableSpec};

fn unthrottled() -> Options {
    Options { setting: "compact:10+backfill:1GiB", ..Options::default() }
}

fn existing_table(family: &Family, spec: TableSpec) -> Arc<Table> {
    let table = family.write_table(spec);
    family.list_unopened(&table);
    table
}

fn progress(db: &Db) -> BackfillStats {
    db.stats().backfill.unwrap()
}

#[test]
fn only_tables_without_a_usable_filter_get_a_sidecar() {
    let (db, [bare, damaged, sound]) = Db::open_existing(unthrottled(), |db| {
        let specs = [
            TableSpec::unfiltered(stored(LOW)),
            TableSpec::damaged(stored(HIGH)),
            TableSpec::filtered(stored(2000..3000)),
        ];
        specs.map(|spec| existing_table(db, spec))
    });
    wait_until("two sidecars are built", || progress(&db).built >= 2 && progress(&db).waiting == 0);
    for table in [bare, damaged] {
        let stats = db.stats_of(&table);
        assert!(stats.from_sidecar && stats.unusable.is_none(), "{stats:?}");
    }
    assert_eq!((sound.key_reads.calls(), db.disk.files.writes.calls()), (0, 2));
    assert_gated(&db, 0..3000);
}

#[test]
fn a_failed_write_is_reported_and_later_tables_still_get_sidecars() {
    let (db, table) = Db::open_existing(unthrottled(), |db| {
        db.disk.files.writes.fail("the disk is full");
        existing_table(db, TableSpec::unfiltered(stored(LOW)))
    });
    wait_until("the failure is counted", || progress(&db).failed == 1);
    assert!(db.stats_of(&table).sidecar_problem.unwrap().contains("the disk is full"));
    assert_unfiltered(&db, LOW);

    db.disk.files.writes.repair();
    db.add_table(TableSpec::unfiltered(stored(HIGH)));
    wait_until_gated(&db, HIGH);
}

#[test]
fn a_failed_write_affects_only_its_table_if_that_has_been_deleted() {
    let db = Db::open();
    let table = db.write_table(TableSpec::unfiltered(stored(LOW)));
    let file = db.disk.open(&table.path).unwrap();
    let settings: Settings = "compact:10".parse().unwrap();
    let assessment = Assessment::of(&table.path, &*file);
    let (_, wanted) = assessment.wanted(settings.of("default"), &Tree::default(), 0).unwrap();

    db.disk.files.writes.fail("the temporary file has gone");
    assert!(matches!(SidecarBuild::run(&table.path, &*file, wanted), Err(Failure::Write(_))));
    db.disk.files.delete(&table.path);
    assert!(matches!(SidecarBuild::run(&table.path, &*file, wanted), Err(Failure::Table(_))));
}

#[test]
fn a_table_that_cannot_be_read_to_its_end_gets_no_sidecar() {
    let (db, table) = Db::open_existing(unthrottled(), |db| {
        existing_table(db, TableSpec::unfiltered(stored(HIGH)));
        let table = existing_table(db, TableSpec::unfiltered(stored(LOW)));
        table.key_reads.fail("I/O error");
        table
    });
    wait_until("both tables are tried", || (progress(&db).built, progress(&db).failed) == (1, 1));
    assert!(!db.disk.files.exists(&table.sidecar_path()));
    assert!(db.stats_of(&table).sidecar_problem.unwrap().contains("I/O error"));
    assert_unfiltered(&db, LOW);
    assert_gated(&db, HIGH);
}

#[test]
fn closing_the_database_ends_a_paused_scan() {
    // At one byte a second, the pause after the first step outlasts the test.
    let options = Options { setting: "compact:10+backfill:1B", ..Options::default() };
    let (db, table) =
        Db::open_existing(options, |db| existing_table(db, TableSpec::unfiltered(stored(LOW))));
    wait_until("the first step is done", || progress(&db).bytes_read > 0);
    let (disk, state) = (db.disk.clone(), Arc::downgrade(&db.installation.db_state));
    assert!(disk.open_scans() > 0);

    drop(db);
    assert_eq!(disk.open_scans(), 0);
    wait_until("the threads have let go of the database", || state.strong_count() == 0);
    assert_eq!(
        (table.key_reads.calls(), disk.files.writes.calls(), disk.uses_after_close()),
        (1, 0, 0)
    );
}

#[test]
fn closing_the_database_waits_for_a_read_that_is_under_way() {
    let db = Db::open_with(unthrottled());
    let table = db.write_table(TableSpec::unfiltered(stored(0..5000)));
    let read = table.key_reads.block();
    db.ingest(&table);
    read.wait_for_call();
    let (disk, state) = (db.disk.clone(), Arc::downgrade(&db.installation.db_state));
    let entry = db.installation.catalog().tables().remove(0).table;

    let closing = std::thread::spawn(|| drop(db));
    wait_until("the table has closed", || entry.is_closed());
    assert!(!closing.is_finished());
    drop(read);
    closing.join().unwrap();
    assert_eq!(disk.open_scans(), 0);
    wait_until("the threads have let go of the database", || state.strong_count() == 0);
    assert_eq!(disk.uses_after_close(), 0);
}

#[test]
fn backfill_goes_on_after_a_panic_in_a_host_call() {
    let (db, table) = Db::open_existing(unthrottled(), |db| {
        let table = existing_table(db, TableSpec::unfiltered(stored(LOW)));
        table.key_reads.panic_in_next(1);
        table
    });
    table.key_reads.wait_for_panics();
    db.add_table(TableSpec::unfiltered(stored(HIGH)));
    wait_until_gated(&db, HIGH);
    wait_until_gated(&db, LOW);
}
