//! When the gate answers a lookup of keys, and when it must leave it to the database.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use skipstone_core::stats::Unusable;
use skipstone_engine::host::{Answer, Found};

use crate::checks::*;
use crate::fake::{Db, Key, Options, TableSpec};

#[test]
fn a_rejected_key_is_counted_by_the_gate_its_table_and_the_database() {
    let db = Db::open();
    let table = db.add_table(TableSpec::filtered(stored(LOW)));
    let cost = check_answers(&db, LOW);
    assert!(is_few(cost.lookups, cost.keys));

    let (rejected, gate) = (cost.keys - cost.lookups, db.gate_stats());
    assert_eq!(gate.reads.get.rejected, rejected as u64);
    assert_eq!(gate.passed, (LOW.len() + cost.lookups) as u64);
    assert_eq!(db.stats_of(&table).counts.reads_skipped, rejected as u64);
    assert_eq!(db.data.answered.load(SeqCst), rejected);
}

#[test]
fn a_stale_snapshot_does_not_answer() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    assert_gated(&db, LOW);

    db.send_events(false);
    let refresh = db.data.version_reads.block();
    db.seal();
    db.put(&stored(HIGH));
    assert_eq!(db.multi_get(&stored(HIGH)), vec![true; HIGH.len()]);
    assert_only_shim_filters(&db, LOW);
    let expected = HIGH.len() + CHECKED_HITS + absent(LOW).len() - 1;
    assert_eq!(db.gate_stats().stood_aside.catching_up, expected as u64);

    drop(refresh);
    wait_until_gated(&db, LOW);
    assert_gated(&db, HIGH);
}

#[test]
fn a_table_with_no_usable_filter_passes_its_range_and_no_more() {
    for spec in [TableSpec::unfiltered, TableSpec::damaged] {
        let db = Db::open();
        db.add_table(TableSpec::filtered(stored(LOW)));
        let table = db.add_table(spec(stored(HIGH)));
        assert_gated(&db, LOW);
        assert_unfiltered(&db, HIGH);
        assert_eq!(db.gate_passes(&[key(2 * HIGH.end)]), 0);

        let lookups = (HIGH.len() + absent(HIGH).len()) as u64;
        let checked = (CHECKED_HITS + absent(HIGH).len() - 1) as u64;
        assert_eq!(db.gate_stats().stood_aside.unfiltered_table, checked);
        assert_eq!(db.stats_of(&table).counts.unfiltered_reads, lookups);
        assert_eq!(db.stats().total.unusable_tables, 1);
        assert_eq!(db.gate_passes(&absent(HIGH)), absent(HIGH).len());
    }
}

#[test]
fn a_memtable_without_a_filter_stops_the_gate_until_it_is_flushed() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    db.switch_to_memtable_without_filter();
    db.put(&stored(HIGH));
    db.seal();
    check_answers(&db, HIGH);
    assert_only_shim_filters(&db, LOW);
    assert_eq!(db.gate_stats().stood_aside.ungated_column_family, db.lookups() as u64);

    db.flush();
    assert_gated(&db, LOW);
    assert_gated(&db, HIGH);
}

#[test]
fn an_audit_that_finds_a_forged_filter_switches_the_gate_off() {
    let reads: [fn(&Db, &[Key]); 2] =
        [|db, keys| keys.iter().for_each(|key| _ = db.get(key)), |db, keys| _ = db.multi_get(keys)];
    for read in reads {
        let db = Db::open_with(Options { setting: "compact:10+audit:50", ..Options::default() });
        db.add_table(TableSpec::filtered(stored(LOW)));
        let hidden_keys = stored(1100..1200);
        let forged = db.add_table(TableSpec {
            hidden_keys: hidden_keys.clone(),
            ..TableSpec::filtered(stored(HIGH))
        });
        read(&db, &absent(LOW));
        let gate = db.gate_stats();
        assert!(gate.enabled && gate.audited > 0 && gate.mismatches == 0, "{gate:?}");
        assert!(is_few(db.lookups(), LOW.len()));

        read(&db, &hidden_keys);
        let gate = db.gate_stats();
        assert!(!gate.enabled && gate.mismatches > 0, "{gate:?}");
        assert!(db.stats().warnings.iter().any(|it| it.contains("audit")));
        assert_eq!(db.stats_of(&forged).unusable, Some(Unusable::Contradicted));
        assert_unfiltered(&db, HIGH);
        assert_only_shim_filters(&db, LOW);
        assert!(db.gate_stats().stood_aside.switched_off > 0);

        // The forged filter stays out of use, though the gate is on and the table has been opened again.
        db.reopen_reader(&forged);
        db.gate().set_enabled(true);
        assert_unfiltered(&db, HIGH);
        assert_gated(&db, LOW);
    }
}

#[test]
fn the_answer_of_a_filter_that_is_contradicted_during_the_read_is_not_handed_on() {
    let db = Db::open();
    db.add_table(TableSpec::unfiltered(stored(LOW)));
    let hidden = vec![key(501)];
    let mut keys = [stored(0..900), hidden.clone()].concat();
    keys.sort();
    let forged =
        db.add_table(TableSpec { hidden_keys: hidden.clone(), ..TableSpec::filtered(keys) });
    // The gate asks the forged table first. The older one then lets the key through.
    assert_eq!(db.multi_get(&hidden), [false]);
    let audit = || _ = db.reader(&forged).record_lookup(&hidden[0], Answer::Audit, Found::Yes);
    assert_eq!(db.multi_get_after(&hidden, audit), [true]);
}

#[test]
fn a_batch_sees_all_of_an_atomic_write_that_lands_after_the_gate_has_looked() {
    let writes: [fn(&Db, &[Key]); 2] = [
        |db, keys| db.put(keys),
        // The keys go to a memtable that the batch's snapshot lacks.
        |db, keys| {
            db.seal();
            db.put(keys);
        },
    ];
    for write in writes {
        let db = Db::open();
        db.add_table(TableSpec::unfiltered(stored(LOW)));
        let (passed, rejected) = (key(1), key(2 * LOW.end));
        let keys = [passed, rejected];
        assert_eq!(db.multi_get(&keys), [false, false]);
        assert_eq!(db.lookups(), 1);

        let written = Cell::new(false);
        let write_once = || {
            if !written.replace(true) {
                write(&db, &keys);
            }
        };
        assert_eq!(db.multi_get_after(&keys, write_once), [true, true]);
    }
}

#[test]
fn a_repeated_false_positive_is_remembered_and_hides_no_later_write() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    let passes = |key: &Key| db.gate_passes(std::slice::from_ref(key)) == 1;
    let key = absent(LOW).into_iter().find(passes).expect("the filter has a false positive");
    (0..10).for_each(|_| assert!(!db.get(&key)));
    assert_eq!((db.lookups(), db.table_reads()), (2, 2));

    db.put(std::slice::from_ref(&key));
    assert!(db.get(&key));
    db.seal();
    db.flush();
    assert!(db.get(&key));
}

#[test]
fn a_dropped_column_family_is_let_go_and_the_others_stay_gated() {
    let db = Db::open();
    let other = db.create_family("other");
    db.add_table(TableSpec::filtered(stored(LOW)));
    other.add_table(TableSpec::filtered(stored(HIGH)));
    assert_gated(&other, HIGH);
    assert_eq!(other.gate_passes(&stored(LOW)), 0);
    let rejected = db.gate_stats().rejected;

    db.drop_family(&other);
    assert_eq!(Arc::strong_count(&other.data), 1, "the engine still holds the column family");
    let stats = db.stats();
    assert_eq!(Vec::from_iter(stats.column_families.iter().map(|it| &it.name)), ["default"]);
    assert!(!stats.gate_by_column_family.contains_key("other"));
    assert_eq!(db.gate_stats().rejected, rejected, "the totals must not fall");
    assert_eq!(other.gate_passes(&absent(HIGH)), absent(HIGH).len());
    assert_gated(&db, LOW);
}
