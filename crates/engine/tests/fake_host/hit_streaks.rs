//! Lookups that keep finding their keys skip the gate's check, and a miss brings it back.

use crate::checks::*;
use crate::fake::{Db, TableSpec};

fn get_all(db: &Db, run: std::ops::Range<u32>) {
    assert!(stored(run).iter().all(|key| db.get(key)));
}

#[test]
fn hits_are_all_counted_and_soon_cost_no_probe() {
    let db = Db::open();
    let table = db.add_table(TableSpec::filtered(stored(LOW)));
    get_all(&db, LOW);
    assert_eq!(db.gate_stats().reads.get.passed, LOW.len() as u64);
    assert!((1..100).contains(&db.stats_of(&table).counts.probes));
}

#[test]
fn a_streak_costs_one_unchecked_miss_and_each_table_one_read() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    let mut surely_absent = absent(LOW);
    surely_absent.retain(|key| db.gate_passes(std::slice::from_ref(key)) == 0);
    for round in 1..=3 {
        get_all(&db, LOW);
        let (lookups, table_reads) = (db.lookups(), db.table_reads());
        assert!(!surely_absent.iter().any(|key| db.get(key)));
        assert_eq!((db.lookups() - lookups, db.gate_stats().unchecked_misses), (1, round));
        assert_eq!(db.table_reads() - table_reads, usize::from(round == 1));
    }
}

#[test]
fn a_table_that_hits_pass_through_keeps_its_filter() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    let newer = db.add_table(TableSpec::filtered(absent(LOW)));
    get_all(&db, LOW);
    let counts = db.stats_of(&newer).counts;
    assert!(
        counts.unfiltered_reads == 0
            && is_few(LOW.len() - counts.reads_skipped as usize, LOW.len())
    );
}

#[test]
fn occasional_misses_keep_the_gate_checking() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    for (present, absent) in stored(LOW).chunks(20).zip(absent(LOW)) {
        assert!(present.iter().all(|key| db.get(key)) && !db.get(&absent));
    }
    let gate = db.gate_stats();
    assert!(gate.unchecked_misses == 0 && gate.rejected >= 45, "{gate:?}");
}

#[test]
fn a_batch_of_misses_after_a_streak_still_has_the_tables_filters() {
    let db = Db::open();
    db.add_table(TableSpec::filtered(stored(LOW)));
    assert!(stored(LOW).chunks(10).all(|batch| db.multi_get(batch) == [true; 10]));
    let (keys, lookups) = (absent(LOW), db.lookups());
    for _ in 0..2 {
        let table_reads = db.table_reads();
        assert!(!db.multi_get(&keys).contains(&true));
        assert!(is_few(db.table_reads() - table_reads, keys.len()));
    }
    assert_eq!(db.gate_stats().unchecked_misses, keys.len() as u64);
    assert!(is_few(db.lookups() - lookups - keys.len(), keys.len()));
}
