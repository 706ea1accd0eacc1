//! Keys that pass a filter: false positives that come again, and present keys beside a memtable.

use rocksdb::{DB, MergeOperands};
use skipstone::Db;

use crate::fixture::*;

const KEYS: u32 = 20_000;

fn false_positives(db: &Db) -> Vec<String> {
    let passes = |key: &String| db.keys_may_exist(&[key])[0];
    let keys = Vec::from_iter((0..KEYS).map(absent).filter(passes).take(50));
    assert_eq!(keys.len(), 50);
    keys
}

#[test]
fn a_false_positive_that_repeats_stops_costing_a_read() {
    let folder = folder();
    let db = Db::open(&uncompacted(options()), &folder, &bloom()).unwrap();
    (0..2).for_each(|half| flush_keys(&db, (half..KEYS).step_by(2)));
    let hot = false_positives(&db);
    let singly = || assert!(!hot[..25].iter().any(|key| gated(&db)(key)));
    let family = db.cf_handle("default").unwrap();
    let in_a_batch = || {
        let values = db.batched_multi_get_cf(&family, &hot[25..], false);
        assert!(values.iter().all(|value| matches!(value, Ok(None))));
    };
    for read in [&singly as &dyn Fn(), &in_a_batch] {
        assert!(blocks_visited(read) > 0);
        read();
        let before = gate_stats(&db).rejected;
        assert_eq!((blocks_visited(read), gate_stats(&db).rejected - before), (0, 25));
    }

    hot.iter().for_each(|key| db.put(key, "").unwrap());
    for step in [
        |_: &DB| {},
        |db: &DB| db.flush().unwrap(),
        |db: &DB| db.compact_range::<&str, &str>(None, None),
    ] {
        step(&db);
        assert!(hot.iter().all(|key| gated(&db)(key)));
    }
}

#[test]
fn a_key_that_a_lookup_only_fails_to_see_is_never_remembered() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    let last = |_: &[u8], _: Option<&[u8]>, all: &MergeOperands| all.iter().last().map(Vec::from);
    options.set_merge_operator_associative("last", last);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    ["deleted", "covered"].iter().for_each(|key| db.put(key, "").unwrap());
    let early = db.snapshot();
    db.put("later", "").unwrap();
    db.merge("merged", "").unwrap();
    db.delete("deleted").unwrap();
    db.delete_range_cf(&db.cf_handle("default").unwrap(), "c", "d").unwrap();
    db.flush().unwrap();
    for (key, is_old) in [("later", false), ("merged", false), ("deleted", true), ("covered", true)]
    {
        let seen = |then: bool| if then { early.get(key) } else { db.get(key) }.unwrap().is_some();
        assert!((0..5).all(|_| !seen(!is_old)) && seen(is_old), "{key}");
    }
}

#[test]
fn a_present_key_does_not_search_a_memtable_that_lacks_it_unless_the_gate_is_off() {
    let folder = folder();
    let db = open_counting_comparisons(options(), &folder);
    flush_keys(&db, 0..1);
    (1..KEYS).for_each(|index| db.put(stored(index), "").unwrap());
    let comparisons = |enabled: bool| {
        db.set_gate_enabled(enabled);
        comparisons_made(|| assert!(gated(&db)(&stored(0))))
    };
    let (with, without) = (comparisons(true), comparisons(false));
    assert!(with + 3 < without, "{with} and {without}");
}
