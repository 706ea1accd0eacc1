//! The gate's answers about prefixes.

use rocksdb::perf::{PerfContext, PerfMetric, PerfStatsLevel, set_perf_stats};
use rocksdb::{DB, DBRawIterator, IteratorMode, Options, PrefixRange, ReadOptions, SliceTransform};
use skipstone::Db;
use tempfile::TempDir;

use crate::fixture::*;

const ROWS: u32 = 1000;

/// Each row has three cells. They lie in the last level, in level 0 and in the memtable.
fn rows(options: Options) -> (Db, TempDir) {
    let folder = folder();
    let db = Db::open(&uncompacted(options), &folder, &config("bloom:16")).unwrap();
    for third in 0..3 {
        for row in (third..ROWS).step_by(3) {
            (0..3).for_each(|cell| db.put(format!("{}/{cell}", stored(row)), "").unwrap());
        }
        match third {
            0 => db.compact_range::<&str, &str>(None, None),
            1 => db.flush().unwrap(),
            _ => {}
        }
    }
    (db, folder)
}

fn within_prefix(db: &DB) -> DBRawIterator<'_> {
    let mut within = ReadOptions::default();
    within.set_prefix_same_as_start(true);
    db.raw_iterator_opt(within)
}

fn in_range(db: &DB, row: &str, mode: IteratorMode<'_>) -> usize {
    let mut bounded = ReadOptions::default();
    bounded.set_iterate_range(PrefixRange(row));
    bounded.set_total_order_seek(true);
    db.iterator_opt(mode, bounded).count()
}

fn has_row(cells: usize) -> bool {
    assert!(cells == 0 || cells == 3, "{cells} cells");
    cells == 3
}

#[test]
fn every_seek_that_keeps_to_a_prefix_is_gated() {
    let prefixes_only = options_with(|table| table.set_whole_key_filtering(false));
    let stock_policy = options_with(|table| table.set_bloom_filter(10.0, false));
    for options in [options(), options_with(partitioned), prefixes_only, stock_policy] {
        let (db, _folder) = rows(with_prefixes(options, 11));
        assert_gated(&db, ROWS, |row| has_row(db.prefix_iterator(row).count()));
        assert_gated(&db, ROWS, |row| has_row(in_range(&db, row, IteratorMode::Start)));
        assert_gated(&db, ROWS, |row| has_row(in_range(&db, row, IteratorMode::End)));
        assert_gated(&db, ROWS, |row| {
            let mut cursor = within_prefix(&db);
            cursor.seek_for_prev(format!("{row}/9"));
            cursor.valid()
        });
        assert_gated(&db, ROWS, |row| {
            db.prefix_may_exist(row) && db.prefix_iterator(row).count() > 0
        });
        assert_gated(&db, ROWS, |row| plain(&db)(&format!("{row}/1")));
    }
}

#[test]
fn a_seek_that_is_ruled_out_never_reaches_rocksdb() {
    let (db, _folder) = rows(with_prefixes(options(), 11));
    set_perf_stats(PerfStatsLevel::EnableCount);
    let mut context = PerfContext::default();
    context.reset();
    (0..ROWS).for_each(|row| assert_eq!(db.prefix_iterator(absent(row)).count(), 0));
    let seeks = gate_stats(&db).reads.prefix_seek;
    assert!(
        seeks.rejected > 980 && context.metric(PerfMetric::SeekOnMemtableCount) == seeks.passed
    );
    assert_eq!(
        blocks_visited(|| assert!((0..ROWS).all(|row| db.prefix_may_exist(stored(row))))),
        0
    );
}

#[test]
fn an_iterator_can_be_reused_and_reversed_between_seeks_that_are_ruled_out() {
    let (db, _folder) = rows(with_prefixes(options(), 11));
    let cursor = std::cell::RefCell::new(within_prefix(&db));
    let has = |row: &str| {
        let mut cursor = cursor.borrow_mut();
        cursor.seek(format!("{row}/1"));
        let found = cursor.valid();
        cursor.prev();
        assert_eq!(cursor.key(), found.then_some(format!("{row}/0").as_bytes()));
        assert_eq!(cursor.status(), Ok(()));
        found
    };
    assert_gated(&db, ROWS, has);
    assert!(has(&stored(7)) && !has(&absent(7)));
    cursor.borrow_mut().seek_to_first();
    assert_eq!(cursor.borrow().key(), Some(format!("{}/0", stored(0)).as_bytes()));
}

#[test]
fn an_iterator_keeps_its_view_through_writes_and_compactions_until_it_is_refreshed() {
    let (db, _folder) = rows(with_prefixes(options(), 11));
    let cursor = std::cell::RefCell::new(within_prefix(&db));
    let has = |row: &str| {
        cursor.borrow_mut().seek(row);
        cursor.borrow().valid()
    };
    db.put(absent(1), "").unwrap();
    for row in 500..ROWS {
        (0..3).for_each(|cell| db.delete(format!("{}/{cell}", stored(row))).unwrap());
    }
    db.compact_range::<&str, &str>(None, None);
    check_keys(ROWS, has);
    assert_eq!(gate_stats(&db).stood_aside.older_iterator, 2000);

    #[cfg(not(rocksdb_before_11))]
    {
        cursor.borrow_mut().refresh().unwrap();
        assert!(has(&absent(1)) && !has(&stored(500)));
        db.delete(absent(1)).unwrap();
        cursor.borrow_mut().refresh().unwrap();
        assert_gated(&db, 500, has);
    }
}

#[test]
fn a_tailing_iterator_sees_every_later_version_and_is_counted_as_ungated() {
    let (db, _folder) = rows(with_prefixes(options(), 11));
    let mut tailing = ReadOptions::default();
    tailing.set_prefix_same_as_start(true);
    tailing.set_tailing(true);
    let cursor = std::cell::RefCell::new(db.raw_iterator_opt(tailing));
    for rows in [ROWS + 200, ROWS + 400] {
        flush_keys(&db, rows - 200..rows - 100);
        (rows - 100..rows).for_each(|row| db.put(stored(row), "").unwrap());
        check_keys(rows, |row| {
            cursor.borrow_mut().seek(row);
            cursor.borrow().valid()
        });
    }
    assert_eq!((gate_stats(&db).ungated_scans, gate_stats(&db).rejected), (1, 0));
}

#[test]
fn a_table_or_partition_that_begins_inside_a_prefix_is_not_missed() {
    let folder = folder();
    let options = uncompacted(with_prefixes(options_with(partitioned), 11));
    let db = Db::open(&options, &folder, &config("bloom:30")).unwrap();
    for row in 0..ROWS {
        db.put(stored(row) + "/5", "").unwrap();
        if row % 400 == 0 {
            db.flush().unwrap();
        }
    }
    db.flush().unwrap();
    assert_gated(&db, ROWS, |row| db.prefix_iterator(row).next().is_some());
    assert_gated(&db, ROWS, |row| in_range(&db, row, IteratorMode::End) > 0);
}

#[test]
fn filters_that_were_made_with_another_extractor_are_not_asked() {
    let (db, _folder) = rows(with_prefixes(options(), 5));
    db.set_options(&[("prefix_extractor", "fixed:11")]).unwrap();
    let has = |row: &str| db.prefix_iterator(row).next().is_some();
    check_keys(ROWS, has);
    db.flush().unwrap();
    check_keys(ROWS, has);
    assert!(gate_stats(&db).rejected < 5);

    (0..ROWS).step_by(2).for_each(|row| db.put(stored(row), "").unwrap());
    db.compact_range::<&str, &str>(None, None);
    db.put(stored(ROWS), "").unwrap();
    assert_gated(&db, ROWS + 1, has);
}

#[test]
fn nor_is_the_filter_of_a_memtable_that_was_made_with_another_extractor() {
    let folder = folder();
    let db = Db::open(&with_prefixes(options(), 5), &folder, &bloom()).unwrap();
    (0..ROWS).for_each(|row| db.put(stored(row) + "/0", "").unwrap());
    db.set_options(&[("prefix_extractor", "fixed:11")]).unwrap();
    check_keys(ROWS, |row| db.prefix_iterator(row).next().is_some());
    assert_eq!(gate_stats(&db).stood_aside.unfiltered_table, 2 * u64::from(ROWS));
}

#[test]
fn a_prefix_that_longer_keys_need_not_share_may_exist() {
    let with_policy = options_with(|table| table.set_bloom_filter(10.0, false));
    let mut capped = changed(with_policy, "prefix_extractor=capped:11");
    let (db, _folder) = rows(capped.clone());
    assert!(db.prefix_may_exist("key0") && !db.prefix_may_exist(absent(3) + "/and more"));
    assert_eq!(in_range(&db, "key0", IteratorMode::Start), 3 * ROWS as usize);

    capped.set_prefix_extractor(SliceTransform::create(
        "own",
        |key| &key[..key.len().min(11)],
        None,
    ));
    let (db, _folder) = rows(capped);
    assert!(db.prefix_may_exist("key0"));
    assert_gated(&db, ROWS, |row| has_row(db.prefix_iterator(row).count()));
}

#[test]
#[cfg_attr(rocksdb_before_11_8, ignore = "older RocksDB reads past the end of a short key")]
fn scans_that_keep_to_no_prefix_are_counted_as_ungated() {
    let (db, _folder) = rows(with_prefixes(options(), 11));
    assert_eq!(db.iterator(IteratorMode::Start).count(), 3 * ROWS as usize);
    assert_eq!(db.prefix_iterator("key").count(), 3 * ROWS as usize);
    assert_eq!((gate_stats(&db).ungated_scans, gate_stats(&db).stood_aside.total()), (2, 0));
    assert!(db.stats().to_string().contains("not gated: 2 scans"));
}
