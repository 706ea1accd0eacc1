//! The gate's answers about seeks that keep to a prefix or a range.

use std::ops::Range;

use skipstone_engine::host::ColumnFamily;
use skipstone_engine::table::seek::Seek;

use crate::checks::*;
use crate::fake::{Db, Key, Options, TableSpec};

/// Group `n` is the keys from `100 * n` up to `100 * (n + 1)`, which share their first six bytes.
/// Tables hold keys of even groups only.
const PREFIX_LEN: usize = 6;

fn keys_of_even_groups(groups: Range<u32>) -> Vec<Key> {
    groups.step_by(2).flat_map(|group| [40, 60].map(|it| key(100 * group + it))).collect()
}

fn rules_out_prefix(db: &Db, group: u32) -> bool {
    db.rules_out(Seek {
        target: Some(&key(100 * group)),
        prefix_same_as_start: true,
        ..Seek::default()
    })
}

fn rules_out_forward(db: &Db, group: u32) -> bool {
    let (first, end) = (key(100 * group), key(100 * group + 99));
    db.rules_out(Seek { target: Some(&first), upper_bound: Some(&end), ..Seek::default() })
}

fn rules_out_backward(db: &Db, group: u32) -> bool {
    let (first, last) = (key(100 * group), key(100 * group + 99));
    db.rules_out(Seek {
        target: Some(&last),
        lower_bound: Some(&first),
        backward: true,
        ..Seek::default()
    })
}

/// No even group is ruled out, and nearly all odd ones are.
#[track_caller]
fn assert_seeks_gated(db: &Db, groups: Range<u32>, rules_out: fn(&Db, u32) -> bool) {
    let (even, odd): (Vec<_>, Vec<_>) = groups.partition(|group| group % 2 == 0);
    assert_eq!(even.into_iter().find(|&group| rules_out(db, group)), None, "a group was lost");
    let passed = odd.iter().filter(|&&group| !rules_out(db, group)).count();
    assert!(is_few(passed, odd.len()), "{passed} of {} empty seeks passed", odd.len());
}

fn db_with_prefixes() -> Db {
    Db::open_with(Options { prefix_len: Some(PREFIX_LEN), ..Options::default() })
}

#[test]
fn a_seek_within_a_prefix_is_ruled_out_only_if_no_table_or_memtable_has_it() {
    let db = db_with_prefixes();
    db.add_table(TableSpec::filtered(keys_of_even_groups(0..400)));
    db.add_table(TableSpec {
        filter_blocks: 7,
        ..TableSpec::filtered(keys_of_even_groups(400..800))
    });
    db.put(&keys_of_even_groups(800..1000));
    db.seal();
    db.put(&keys_of_even_groups(1000..1200));
    for rules_out in [rules_out_prefix, rules_out_forward, rules_out_backward] {
        assert_seeks_gated(&db, 0..1200, rules_out);
    }
    let seeks = db.gate_stats().reads.prefix_seek;
    assert_eq!((seeks.rejected + seeks.passed, seeks.stood_aside), (3 * 1200, 0));
    assert!(db.stats().total.prefix_seeks_skipped > 0);

    assert!(!db.rules_out(Seek { target: Some(&key(100)), ..Seek::default() }));
    assert_eq!(db.gate_stats().ungated_scans, 1);
}

#[test]
fn filters_of_another_extractor_are_not_asked_about_a_prefix() {
    let db = Db::open_with(Options { prefix_len: Some(PREFIX_LEN - 1), ..Options::default() });
    let old = db.add_table(TableSpec::filtered(keys_of_even_groups(0..400)));
    db.put(&keys_of_even_groups(400..800));
    db.set_prefix_len(PREFIX_LEN);
    assert!(!(0..800).any(|group| rules_out_prefix(&db, group)));

    db.seal();
    db.flush();
    assert_seeks_gated(&db, 400..800, rules_out_prefix);
    assert!(!(0..399).any(|group| rules_out_prefix(&db, group)));

    db.compact(&[old], 1, |keys| vec![TableSpec::filtered(keys)]);
    assert_seeks_gated(&db, 0..800, rules_out_prefix);
}

#[test]
fn a_seek_of_an_older_iterator_is_not_ruled_out() {
    let db = db_with_prefixes();
    let table = db.add_table(TableSpec::filtered(keys_of_even_groups(0..10)));
    let (made_after, target) = (db.data.live_version(), key(400));
    let seek = Seek { target: Some(&target), prefix_same_as_start: true, ..Seek::default() };
    db.delete(&table);
    assert!(db.rules_out(seek));
    assert!(!db.rules_out_for_iterator(seek, made_after));
    assert_eq!(db.gate_stats().stood_aside.older_iterator, 1);
}

#[test]
fn a_bounded_seek_is_ruled_out_only_if_range_filters_and_memtables_show_it_empty() {
    let db = Db::open_with(Options { setting: "compact:10+ranges:16", ..Options::default() });
    let table = db.write_table(TableSpec::filtered(keys_of_even_groups(0..400)));
    db.disk.write_range_sidecar(&table);
    db.ingest(&table);
    db.put(&keys_of_even_groups(400..800));
    for rules_out in [rules_out_forward, rules_out_backward] {
        assert_seeks_gated(&db, 0..800, rules_out);
    }
    assert!(db.gate_stats().reads.range_seek.rejected > 0);
    assert!(db.stats_of(&table).counts.range_seeks_skipped > 0);

    let table = db.write_table(TableSpec::filtered(keys_of_even_groups(800..900)));
    db.ingest(&table);
    assert!(!(800..899).any(|group| rules_out_forward(&db, group)));
    assert!(db.gate_stats().reads.range_seek.stood_aside > 0);
    assert!(db.stats().warnings.iter().any(|it| it.contains("no range filter")));
}
