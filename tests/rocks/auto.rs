//! Bits by level: `auto`, and lists.

use rocksdb::{DB, DBCompactionStyle, Options, WaitForCompactOptions, WriteBatch};
use skipstone::{Db, FilterKind, Layout, Stats, TableStats};

use crate::fixture::*;

const FLUSH: u32 = 20_000;

fn growing(mut options: Options, style: DBCompactionStyle) -> Options {
    options.set_compaction_style(style);
    options.set_target_file_size_base(1 << 20);
    options.set_max_bytes_for_level_base(1 << 20);
    options.set_max_bytes_for_level_multiplier(5.0);
    options
}

fn scattered(index: u32) -> u32 {
    index.wrapping_mul(2_654_435_761) % (1 << 25)
}

fn flush_and_settle(db: &DB, flush: u32, place: fn(u32) -> u32) {
    let mut indices: Vec<_> = (flush * FLUSH..(flush + 1) * FLUSH).map(place).collect();
    indices.sort_unstable();
    let mut batch = WriteBatch::default();
    indices.into_iter().for_each(|index| batch.put(stored(index), ""));
    #[cfg(rocksdb_borrows_batches)]
    let batch = &batch;
    db.write_without_wal(batch).unwrap();
    db.flush().unwrap();
    db.wait_for_compact(&WaitForCompactOptions::default()).unwrap();
}

/// Grows a tree to two million keys, and checks the average after every flush from a million on.
fn grow(options: &Options, place: fn(u32) -> u32) -> Stats {
    let folder = folder();
    let db = Db::open(options, &folder, &config("auto:10")).unwrap();
    for flush in 0..101 {
        flush_and_settle(&db, flush, place);
        let keys = f64::from((flush + 1) * FLUSH);
        let bits = db.stats().total.filter_bytes as f64 * 8.0 / keys;
        assert!(keys < 1e6 || (9.7..10.3).contains(&bits), "{bits} at {keys} keys: {}", db.stats());
    }
    for index in (0..100_000).map(|index| place(index * 20)) {
        assert!(!gated(&db)(&absent(index)));
    }
    assert!((0..2000).all(|index| gated(&db)(&stored(place(index * 1000)))));
    db.stats()
}

#[test]
fn a_levelled_tree_holds_the_average_and_wastes_few_reads() {
    let stats = grow(&growing(options(), DBCompactionStyle::Level), scattered);
    let levels: Vec<_> =
        stats.column_families[0].levels.iter().filter(|level| !level.tables.is_empty()).collect();
    assert!(levels.len() >= 3, "{stats}");
    assert!(stats.tables().all(|table| table.kind == Some(FilterKind::Skipstone(Layout::Compact))));
    // Bloom filters of the same size would waste 1,000 reads in each run.
    let last = levels[levels.len() - 1].counts.false_positives;
    assert!(stats.total.false_positives < 400 && last > stats.total.false_positives / 3, "{stats}");
}

#[test]
fn a_universal_tree_holds_the_average() {
    let stats = grow(&growing(options(), DBCompactionStyle::Universal), scattered);
    assert!(stats.total.false_positives < 800, "{stats}");
}

#[test]
fn partitioned_filters_hold_the_average() {
    let partitions = options_with(|table| {
        partitioned(table);
        table.set_block_size(4096);
        table.set_metadata_block_size(4096);
    });
    assert!(
        grow(&growing(partitions, DBCompactionStyle::Level), scattered).total.false_positives < 800
    );
}

#[test]
fn keys_in_order_hold_the_average_though_no_table_is_rewritten() {
    assert!(
        grow(&growing(options(), DBCompactionStyle::Level), |index| index).total.false_positives
            < 200
    );
}

#[test]
fn flushes_that_pile_up_are_not_left_with_the_floor() {
    let (folder, options) = (folder(), uncompacted(growing(options(), DBCompactionStyle::Level)));
    let db = Db::open(&options, &folder, &config("auto:10")).unwrap();
    (0..50).for_each(|flush| flush_and_settle(&db, flush, scattered));
    db.compact_range::<&str, &str>(None, None);
    (50..57).for_each(|flush| flush_and_settle(&db, flush, scattered));
    let stats = db.stats();
    let bits = |table: &TableStats| table.counts.filter_bytes as f64 * 8.0 / f64::from(FLUSH);
    let flushed = Vec::from_iter(stats.column_families[0].levels[0].tables.iter().map(bits));
    // The floor is 9.75. The seventh gets 12, give or take 0.1 from run to run.
    assert!(flushed.len() == 7 && flushed.iter().all(|&bits| bits > 11.9), "{flushed:?}");
}

#[test]
fn each_level_can_have_its_own_filter_or_none() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    options.set_level_compaction_dynamic_level_bytes(false);
    let db = Db::open(&options, &folder, &config("bloom:16,compact:8,none")).unwrap();
    let mut deeper = rocksdb::CompactOptions::default();
    deeper.set_change_level(true);
    deeper.set_target_level(3);
    let the_table =
        || db.stats().tables().next().map(|table| (table.kind, table.counts.filter_bytes / 1000));
    (0..2).for_each(|_| flush_keys(&db, 0..10_500));
    assert_eq!(the_table(), Some((Some(FilterKind::Skipstone(Layout::Bloom)), 21)));
    db.compact_range_opt::<&str, &str>(None, None, &deeper);
    assert_eq!(the_table(), Some((Some(FilterKind::Skipstone(Layout::Compact)), 10)));
    assert_gated(&db, 10_000, gated(&db));
    flush_keys(&db, 0..10);
    db.compact_range::<&str, &str>(None, None);
    assert_eq!((the_table(), db.stats().warnings), (Some((None, 0)), vec![]));
    check_keys(10_000, gated(&db));
}
