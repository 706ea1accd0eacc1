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
#[cfg_attr(rocksdb_before_11_8, ignore = "older RocksDB reads past the end of a short key")]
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
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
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

fn keys(cursor: rocksdb::DBIterator<'_>) -> Vec<String> {
    cursor.map(|entry| String::from_utf8(entry.unwrap().0.into()).unwrap()).collect()
}

/// An extractor of RocksDB's own, where the crate's constructor gives one in a wrapper.
fn three_byte_prefixes() -> Options {
    uncompacted(changed(options(), "prefix_extractor=fixed:3"))
}

fn one_row_flushed_and_an_earlier_one_not(db: &DB) {
    db.put("ccc1", "").unwrap();
    db.flush().unwrap();
    db.put("aaa1", "").unwrap();
}

/// Such an iterator forgets a table that a seek has skipped, so stock filters lose the row.
#[test]
fn a_tailing_iterator_finds_a_row_in_a_table_that_its_last_prefix_was_not_in() {
    let second = |db: &DB| {
        let mut tailing = ReadOptions::default();
        tailing.set_prefix_same_as_start(true);
        tailing.set_tailing(true);
        let mut cursor = db.raw_iterator_opt(tailing);
        cursor.seek("aaa");
        cursor.seek("ccc");
        let found = cursor.valid();
        cursor.seek_for_prev("bbb");
        (found, cursor.status().unwrap_err().kind())
    };
    let found = answers(&three_byte_prefixes(), one_row_flushed_and_an_earlier_one_not, second);
    assert_eq!(found, [(); 3].map(|()| (true, rocksdb::ErrorKind::NotSupported)));
    let filtered = with_prefixes(options_with(|table| table.set_bloom_filter(30.0, false)), 3);
    let found = answers(&filtered, one_row_flushed_and_an_earlier_one_not, second);
    assert_eq!(found.map(|(found, _)| found), [false, true, true]);
}

/// RocksDB's own seek past them looks just like the user's.
#[test]
#[cfg_attr(rocksdb_before_11_8, ignore = "older RocksDB reads past the end of a short key")]
fn a_prefix_iterator_from_a_short_key_loses_no_row_behind_newer_versions() {
    let scan = |db: &DB| {
        let (snapshot, mut within) = (db.snapshot(), ReadOptions::default());
        within.set_prefix_same_as_start(true);
        (0..12).for_each(|_| db.put("aaa1", "").unwrap());
        keys(snapshot.iterator_opt(IteratorMode::From(b"a", Direction::Forward), within))
    };
    for rows in answers(&three_byte_prefixes(), one_row_flushed_and_an_earlier_one_not, scan) {
        assert_eq!(rows, ["aaa1", "ccc1"]);
    }
}

/// To gather many operands RocksDB seeks forward, and then backward with the same key.
#[test]
fn a_backward_scan_from_a_bound_goes_on_past_a_merged_key() {
    let mut options = three_byte_prefixes();
    options.set_merge_operator_associative("empty", |_, _, _| Some(Vec::new()));
    let write = |db: &DB| {
        db.put("aaa1", "").unwrap();
        db.flush().unwrap();
        (0..12).for_each(|_| db.merge("ccc1", "").unwrap());
    };
    for mode in [IteratorMode::End, IteratorMode::From(b"ccc1", Direction::Reverse)] {
        let scan = |db: &DB| {
            let mut bounded = ReadOptions::default();
            bounded.set_iterate_upper_bound("ccd");
            keys(db.iterator_opt(mode, bounded))
        };
        assert_eq!(answers(&options, write, scan), [["ccc1", "aaa1"]; 3]);
    }
}

/// The seek past them ends in the level's next table, which has seen nothing of the scan so far.
#[test]
#[cfg_attr(rocksdb_before_11_8, ignore = "older RocksDB reads past the end of a short key")]
fn a_prefix_iterator_from_a_short_key_loses_no_row_in_the_table_after_newer_versions() {
    let scan = |db: &DB| {
        let first = db.snapshot();
        let put = |_| db.put("aaa1", "").map(|()| db.snapshot()).unwrap();
        let _keeping_each_version = Vec::from_iter((0..12).map(put));
        db.compact_range(Some("aaa"), Some("aab"));
        assert!(db.live_files().unwrap().iter().map(|table| table.level).eq([6, 6]));
        let mut within = ReadOptions::default();
        within.set_prefix_same_as_start(true);
        keys(first.iterator_opt(IteratorMode::From(b"a", Direction::Forward), within))
    };
    let write = |db: &DB| {
        db.put("ccc1", "").unwrap();
        db.compact_range::<&str, &str>(None, None);
    };
    assert_eq!(answers(&three_byte_prefixes(), write, scan), [["ccc1"]; 3]);
}

/// One of RocksDB's own seeks ends the last level at a range deletion, and the next revives it.
#[test]
#[cfg_attr(rocksdb_before_11_8, ignore = "older RocksDB reads past the end of a short key")]
fn a_prefix_iterator_from_a_short_key_loses_no_row_in_a_level_that_had_ended() {
    let scan = |db: &DB| {
        db.put("ddd1", "").unwrap();
        db.compact_range::<&str, &str>(None, None);
        let (_keeping_the_deletion, mut batch) = (db.snapshot(), rocksdb::WriteBatch::default());
        batch.put("aaa0", "");
        batch.delete_range("aab", "bbb");
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write(batch).unwrap();
        db.compact_range(Some("aaa"), Some("bbb"));
        db.put("zzz1", "").and_then(|()| db.flush()).unwrap();
        let (snapshot, mut within) = (db.snapshot(), ReadOptions::default());
        within.set_prefix_same_as_start(true);
        (0..12).for_each(|_| db.put("aaa1", "").and_then(|()| db.put("ccc1", "")).unwrap());
        keys(snapshot.iterator_opt(IteratorMode::From(b"a", Direction::Forward), within))
    };
    assert_eq!(answers(&three_byte_prefixes(), |_| {}, scan), [["aaa0", "ddd1", "zzz1"]; 3]);
}

#[test]
fn a_scan_inside_a_merge_operator_is_not_taken_for_the_seek_that_called_it() {
    let folders = [folder(), folder()];
    let other = Db::open(&three_byte_prefixes(), &folders[0], &bloom()).unwrap();
    other.put("ccc1", "").and_then(|()| other.flush()).unwrap();
    let (other, mut options) = (std::sync::Arc::new(other), three_byte_prefixes());
    options.set_merge_operator_associative("scan", move |_, _, _| {
        Some(keys(other.iterator(IteratorMode::From(b"aaa", Direction::Forward))).concat().into())
    });
    let db = Db::open(&options, &folders[1], &bloom()).unwrap();
    db.merge("aaa1", "").unwrap();
    assert_eq!(*db.prefix_iterator("aaa").next().unwrap().unwrap().1, *b"ccc1");
}

#[test]
fn a_scan_in_total_order_that_turns_round_keeps_the_rows_that_stock_filters_lose() {
    let filtered = options_with(|table| table.set_bloom_filter(10.0, false));
    let (folder, options) = (folder(), uncompacted(with_prefixes(filtered, 1)));
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    for table in [&["a1"][..], &["b1", "b2"]] {
        table.iter().for_each(|key| db.put(key, "").unwrap());
        db.flush().unwrap();
    }
    let mut how = rocksdb::ReadOptions::default();
    how.set_total_order_seek(true);
    how.set_prefix_same_as_start(true);
    let mut rows = db.raw_iterator_opt(how);
    rows.seek("b2");
    rows.prev();
    rows.next();
    assert_eq!(rows.key(), Some(&b"b2"[..]));
}
