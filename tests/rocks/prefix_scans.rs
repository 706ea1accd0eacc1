//! Scans under a prefix extractor give what they gave before Skipstone was adopted.

use rocksdb::{DB, Direction, IteratorMode, Options, ReadOptions};
use skipstone::{Db, install};

use crate::fixture::*;

/// What `read` gives on plain RocksDB, with `install`, and with `Db`. Each has the same writes.
fn answers<T>(options: &Options, write: fn(&DB), read: impl Fn(&DB) -> T) -> [T; 3] {
    let (folders, mut installed) = ([(); 3].map(|()| folder()), options.clone());
    install(&mut installed, &config("bloom:30")).unwrap();
    let stock = DB::open(options, &folders[0]).unwrap();
    let shimmed = DB::open(&installed, &folders[1]).unwrap();
    let gated = Db::open(options, &folders[2], &config("bloom:30")).unwrap();
    [&stock, &shimmed, &gated].map(|db| {
        write(db);
        read(db)
    })
}

fn ten_rows_after_a_gap(db: &DB) {
    [0].into_iter().chain(10..20).for_each(|row| db.put(format!("d{row:02}:a"), "").unwrap());
    db.compact_range::<&str, &str>(None, None);
}

#[test]
fn a_scan_crosses_prefixes_unless_the_user_chose_filters() {
    let count =
        |direction| move |db: &DB| db.iterator(IteratorMode::From(b"d05:", direction)).count();
    for (bits, forward, backward) in [(None, 10, 1), (Some(0.0), 10, 1), (Some(30.0), 0, 0)] {
        let filtered = options_with(|table| {
            bits.into_iter().for_each(|bits| table.set_bloom_filter(bits, false))
        });
        let options = with_prefixes(filtered, 4);
        assert_eq!(
            answers(&options, ten_rows_after_a_gap, count(Direction::Forward)),
            [forward; 3]
        );
        assert_eq!(
            answers(&options, ten_rows_after_a_gap, count(Direction::Reverse)),
            [backward; 3]
        );
    }
}

#[test]
fn installing_twice_does_not_count_as_choosing_filters() {
    let mut options = with_prefixes(options(), 4);
    install(&mut options, &bloom()).unwrap();
    let count = |db: &DB| db.iterator(IteratorMode::From(b"d05:", Direction::Forward)).count();
    assert_eq!(answers(&options, ten_rows_after_a_gap, count), [10; 3]);
}

/// Such an iterator has no prefix to keep to, and RocksDB seeks again to get past many versions.
#[test]
fn a_prefix_iterator_from_a_short_key_loses_no_row() {
    let write = |db: &DB| {
        ten_rows_after_a_gap(db);
        (0..20).for_each(|_| db.put("d05:a", "").unwrap());
    };
    let count = |db: &DB| db.prefix_iterator("d").count();
    assert_eq!(answers(&uncompacted(with_prefixes(options(), 4)), write, count), [12; 3]);
}

/// RocksDB seeks the lower levels to the end of a range deletion, which may have any prefix.
#[test]
fn the_first_key_past_a_range_deletion_is_found() {
    let write = |db: &DB| {
        ten_rows_after_a_gap(db);
        let mut batch = rocksdb::WriteBatch::default();
        batch.delete_range("d00:", "d05:");
        db.write(batch).unwrap();
    };
    let first = |db: &DB| {
        let mut within = ReadOptions::default();
        within.set_prefix_same_as_start(true);
        db.iterator_opt(IteratorMode::Start, within).next().map(|entry| entry.unwrap().0.to_vec())
    };
    let firsts = answers(&with_prefixes(options(), 4), write, first);
    assert_eq!(firsts, [(); 3].map(|()| Some(b"d10:a".to_vec())));
}

#[test]
fn a_bound_within_the_prefix_lets_a_seek_skip_tables() {
    let blocks = |db: &DB| {
        let mut within = ReadOptions::default();
        within.set_iterate_upper_bound("d05;");
        let from = IteratorMode::From(b"d05:", Direction::Forward);
        blocks_visited(|| assert_eq!(db.iterator_opt(from, within).count(), 0))
    };
    assert_eq!(answers(&with_prefixes(options(), 4), ten_rows_after_a_gap, blocks), [1, 0, 0]);
}
