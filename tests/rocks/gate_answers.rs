//! The answers that the gate hands on to the memtables and tables of a read that it lets through.

use std::sync::Arc;

use rocksdb::ReadOptions;
use rocksdb::statistics::Ticker;
use skipstone::Db;

use crate::fixture::*;

const TABLES: u32 = 40;
const KEYS: u32 = 2000;

/// Every table covers nearly all of the keys, and key `n` is in table `n % TABLES`.
fn flush_overlapping(db: &Db) {
    for table in 0..TABLES {
        flush_keys(db, (table..KEYS).step_by(TABLES as usize));
    }
}

#[test]
fn keys_are_found_at_every_depth_of_overlapping_tables() {
    let folder = folder();
    let db = Db::open(&uncompacted(options()), &folder, &config("bloom:20")).unwrap();
    flush_overlapping(&db);
    assert_gated(&db, KEYS, gated(&db));

    // RocksDB sorts a batch, and splits it after 32 keys. Neither may give a key another's answers.
    let keys = Vec::from_iter((0..KEYS).rev().flat_map(|index| [stored(index), absent(index)]));
    let family = db.cf_handle("default").unwrap();
    for batch in keys.chunks(100) {
        let found = db.batched_multi_get_cf(&family, batch, false);
        let found = Vec::from_iter(found.into_iter().map(|value| value.unwrap().is_some()));
        assert_eq!(found, [true, false].repeat(50));
    }
    let blocks = blocks_visited(|| (0..KEYS).for_each(|index| assert!(gated(&db)(&stored(index)))));
    assert!(blocks < u64::from(KEYS) * 11 / 10, "{KEYS} stored keys visited {blocks} blocks");
}

#[test]
fn a_table_that_lacks_a_key_still_applies_its_range_deletion_and_a_snapshot_sees_past_it() {
    let folder = folder();
    let db = Db::open(&uncompacted(options()), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..100);
    let (before, family) = (db.snapshot(), db.cf_handle("default").unwrap());
    db.delete_range_cf(&family, stored(10), stored(20)).unwrap();
    flush_keys(&db, [0, 99]);

    let keys = Vec::from_iter((0..100).map(stored));
    let expected = Vec::from_iter((0..100).map(|index| !(10..20).contains(&index)));
    assert_eq!(Vec::from_iter(keys.iter().map(|key| gated(&db)(key))), expected);
    let found = db.batched_multi_get_cf(&family, &keys, true);
    assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.unwrap().is_some())), expected);
    let mut earlier = ReadOptions::default();
    earlier.set_snapshot(&before);
    assert!(keys.iter().all(|key| db.get_opt(key, &earlier).unwrap().is_some()));
}

/// RocksDB does not allow such a read in the column family that is being read.
#[test]
fn a_read_inside_a_merge_operator_does_not_use_the_answers_for_the_merged_key() {
    let (folders, mut options) = ([folder(), folder()], uncompacted(options()));
    let other = Arc::new(Db::open(&options, &folders[0], &bloom()).unwrap());
    flush_overlapping(&other);
    (KEYS / 2..KEYS).for_each(|index| other.put(stored(index), "value").unwrap());
    options.set_merge_operator_associative("count", move |_, _, _| {
        let keys = Vec::from_iter((0..KEYS).map(stored));
        let family = other.cf_handle("default")?;
        let singly = keys.iter().filter(|key| plain(&other)(key)).count();
        let batch = other.batched_multi_get_cf(&family, &keys, true);
        let together = batch.iter().filter(|value| matches!(value, Ok(Some(_)))).count();
        Some(format!("{singly} {together}").into())
    });
    let (db, merged) = (Db::open(&options, &folders[1], &bloom()).unwrap(), absent(KEYS / 2));
    db.merge(&merged, "").unwrap();

    let expected = Some(format!("{KEYS} {KEYS}").into_bytes());
    assert_eq!(db.get(&merged).unwrap(), expected);
    assert_eq!(db.multi_get([&merged]).remove(0).unwrap(), expected);
}

#[test]
fn a_table_that_lacks_the_prefix_of_a_passed_key_is_counted_as_on_stock() {
    let options = options_with(|table| {
        table.set_bloom_filter(10.0, false);
        table.set_whole_key_filtering(false);
    });
    let (folder, mut options) = (folder(), uncompacted(with_prefixes(options, stored(0).len())));
    options.enable_statistics();
    let db = Db::open(&options, &folder, &config("bloom:20")).unwrap();
    flush_overlapping(&db);
    (0..KEYS).for_each(|index| assert!(gated(&db)(&stored(index))));
    assert_eq!(options.get_ticker_count(Ticker::BloomFilterUseful), 0);
    assert!(options.get_ticker_count(Ticker::BloomFilterPrefixUseful) > u64::from(KEYS));
}
