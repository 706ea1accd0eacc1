//! The policies, and what they assume of SlateDB.

use std::sync::Arc;

use skipstone::{Filter, FilterBuilder};
use slatedb::bytes::Bytes;
use slatedb::object_store::{ObjectStore, ObjectStoreExt, memory::InMemory};
use slatedb::{FilterPolicy, FilterQuery, PrefixExtractor, PrefixTarget};

use crate::*;

fn memory() -> Arc<dyn ObjectStore> {
    Arc::new(InMemory::new())
}

async fn filter_bytes(db: &Db) -> Vec<u64> {
    db.manifest().l0().iter().rev().map(|view| view.sst.info.filter_len).collect()
}

#[tokio::test]
async fn absent_keys_skip_tables_when_written_and_when_reopened() {
    for setting in ["auto:10", "bloom:10", "stock:10"] {
        let (store, filters) = (memory(), ours(setting));
        let db = open(&store, filters.policies()).await;
        flush_keys(&db, 0..1501).await;
        check_keys(&db, 0..1500).await;
        assert!((1880..2080).contains(&filter_bytes(&db).await[0]), "{setting} wrote two filters");
        db.close().await.unwrap();
        let db = open(&store, filters.policies()).await;
        check_keys(&db, 0..1500).await;
        let total = filters.stats().total;
        assert!(total.probes == 6000 && total.reads_skipped > 2900, "{setting}: {total:?}");
        assert!(total.memory_bytes > 1800 && total.fp_rate().is_none());
    }
}

#[tokio::test]
async fn built_in_filters_stay_in_use_and_ours_can_be_left() {
    let (store, filters) = (memory(), ours("auto:10"));
    let db = open(&store, builtin()).await;
    flush_keys(&db, (0..3000).step_by(2)).await;
    db.close().await.unwrap();

    let db = open(&store, filters.policies()).await;
    flush_keys(&db, (1..3000).step_by(2)).await;
    check_keys(&db, 1..2998).await;
    // Each absent key skips both tables, and each even one skips the newer.
    assert!(filters.stats().total.reads_skipped > 7350, "{}", filters.stats());
    db.close().await.unwrap();

    for policies in [builtin(), vec![], ours("stock:10").policies(), ours("none").policies()] {
        let db = open(&store, policies).await;
        check_keys(&db, 0..1000).await;
        db.close().await.unwrap();
    }
}

#[tokio::test]
async fn range_filters_skip_tables_in_scans_of_any_range_or_prefix() {
    let (store, filters) = (memory(), ours("auto:10+ranges:16"));
    let db = open(&store, filters.policies()).await;
    flush_keys(&db, 0..1501).await;
    db.close().await.unwrap();
    for policies in [filters.policies(), builtin()] {
        let db = open(&store, policies).await;
        for index in 0..500 {
            let mut scans = [
                (db.scan(stored(index)..=stored(index)).await, true),
                (db.scan(absent(index)..=stored(index + 1)).await, true),
                (db.scan(absent(index)..stored(index + 1)).await, false),
                (db.scan_prefix(stored(index), ..).await, true),
                (db.scan_prefix(absent(index), ..).await, false),
            ];
            for (rows, has) in &mut scans {
                assert_eq!(rows.as_mut().unwrap().next().await.unwrap().is_some(), *has);
            }
        }
        db.close().await.unwrap();
    }
    // Of the 1,000 empty scans, the filter passes the 100 that run from a key ending in 9 to the next.
    assert!(filters.stats().total.range_seeks_skipped >= 900, "{}", filters.stats());
}

#[tokio::test]
async fn a_table_under_min_filter_keys_gets_no_filter() {
    let filters = ours("auto:10");
    let db = open(&memory(), filters.policies()).await;
    flush_keys(&db, 0..999).await;
    check_keys(&db, 0..999).await;
    assert_eq!((filter_bytes(&db).await, filters.stats().total.probes), (vec![0], 0));
}

struct FirstBytes(usize, &'static str);

impl PrefixExtractor for FirstBytes {
    fn name(&self) -> &str {
        self.1
    }

    fn prefix_len(&self, target: &PrefixTarget) -> Option<usize> {
        let (PrefixTarget::Point(bytes) | PrefixTarget::Prefix(bytes)) = target;
        (bytes.len() >= self.0).then_some(self.0)
    }
}

#[tokio::test]
async fn prefix_scans_skip_tables_and_a_new_extractor_loses_nothing() {
    let store = memory();
    for (extractor, skips) in [(FirstBytes(9, "nine"), true), (FirstBytes(8, "eight"), false)] {
        let filters = ours("auto:10").with_prefix_extractor(Arc::new(extractor));
        let db = open(&store, filters.policies()).await;
        if skips {
            flush_keys(&db, (0..10_050).filter(|index| index / 50 % 2 == 0)).await;
        }
        let rows = (0..200)
            .map(|row| (stored(row * 50)[..9].to_owned(), if row % 2 == 0 { 50 } else { 0 }));
        for (prefix, expected) in rows.chain([("key0000".to_owned(), 2500)]) {
            let (mut scan, mut found) = (db.scan_prefix(&prefix, ..).await.unwrap(), 0);
            while scan.next().await.unwrap().is_some() {
                found += 1;
            }
            assert_eq!(found, expected, "{prefix}");
        }
        check_keys(&db, 0..50).await;
        let total = filters.stats().total;
        assert!(
            (total.prefix_seeks_skipped > 90) == skips && total.reads_skipped > 45,
            "{total:?}"
        );
        db.close().await.unwrap();
    }
}

/// Scans and looks up rows of 50 keys, of which the even ones are stored.
async fn check_rows(db: &Db) {
    for row in 0..60 {
        let (mut scan, mut found) = (db.scan_prefix(&stored(row * 50)[..9], ..).await.unwrap(), 0);
        while scan.next().await.unwrap().is_some() {
            found += 1;
        }
        assert_eq!(found, if row % 2 == 0 { 50 } else { 0 }, "row {row}");
        for index in [row * 50, row * 50 + 49] {
            assert_eq!(db.get(stored(index)).await.unwrap().is_some(), row % 2 == 0, "{index}");
            assert_eq!(db.get(absent(index)).await.unwrap(), None);
        }
    }
    assert!(db.get("key").await.unwrap().is_some(), "lost the key that has no prefix");
}

#[tokio::test]
async fn built_in_filters_of_every_name_stay_in_use() {
    let nine = || Arc::new(FirstBytes(9, "nine"));
    let bloom = |whole_keys| BloomFilterPolicy::new(10).with_whole_key_filtering(whole_keys);
    // Of 180 absent keys, 120 are in the 30 absent rows. `_bf:wh=0` holds nothing.
    for (old, keys, rows) in [
        (bloom(true), 180, 0),
        (bloom(true).with_prefix_extractor(nine()), 180, 30),
        (bloom(false).with_prefix_extractor(nine()), 120, 30),
        (bloom(false), 0, 0),
    ] {
        let (store, old) = (memory(), Arc::new(old));
        let write_rows = async |db: &Db| {
            db.put("key", "value").await.unwrap();
            flush_keys(db, (0..3050).filter(|index| index / 50 % 2 == 0)).await;
        };
        let db = open(&store, vec![old.clone()]).await;
        write_rows(&db).await;
        db.close().await.unwrap();

        for setting in ["auto:10", "stock:10"] {
            let filters = ours(setting).with_prefix_extractor(nine());
            let db = open(&store, filters.policies()).await;
            check_rows(&db).await;
            let (name, total) = (old.name(), filters.stats().total);
            for (skipped, most) in [(total.reads_skipped, keys), (total.prefix_seeks_skipped, rows)]
            {
                assert!((most * 9 / 10..=most).contains(&skipped), "{name}, {setting}: {total:?}");
            }
            db.close().await.unwrap();

            // What we write under the old name hides nothing from the old policy.
            let ours_alone = memory();
            let db = open(&ours_alone, filters.policies()).await;
            write_rows(&db).await;
            db.close().await.unwrap();
            let db = open(&ours_alone, vec![old.clone()]).await;
            check_rows(&db).await;
            db.close().await.unwrap();
        }
    }
}

/// `tests/golden/v1-slatedb` is never regenerated. It has the even rows of 50 keys, up to the 40th.
#[tokio::test]
async fn the_golden_database_opens_whole_and_filtered() {
    let (golden, store) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1-slatedb"), memory());
    for folder in ["manifest", "compacted"] {
        for file in std::fs::read_dir(format!("{golden}/{folder}")).unwrap().map(Result::unwrap) {
            let name = format!("db/{folder}/{}", file.file_name().display());
            store.put(&name.into(), std::fs::read(file.path()).unwrap().into()).await.unwrap();
        }
    }
    let filters = ours("auto:10").with_prefix_extractor(Arc::new(FirstBytes(9, "nine")));
    let db = open(&store, filters.policies()).await;
    for row in (0..=40).step_by(2) {
        check_keys(&db, row * 50..row * 50 + 50).await;
        for (row, is_stored) in [(row, true), (row + 1, false)] {
            let mut scan = db.scan_prefix(&stored(row * 50)[..9], ..).await.unwrap();
            assert_eq!(scan.next().await.unwrap().is_some(), is_stored);
        }
    }
    let total = filters.stats().total;
    assert!(total.reads_skipped > 1000 && total.prefix_seeks_skipped > 15, "{total:?}");
}

/// Writes this block under our name, whatever the keys are.
#[derive(Clone)]
pub struct Forger(pub Vec<u8>);

impl FilterPolicy for Forger {
    fn name(&self) -> &str {
        "skipstone"
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        Box::new(self.clone())
    }

    fn decode(&self, _: &[u8]) -> Arc<dyn slatedb::Filter> {
        Arc::new(self.clone())
    }

    fn estimate_size(&self, _: usize) -> usize {
        self.0.len()
    }
}

impl slatedb::FilterBuilder for Forger {
    fn add_entry(&mut self, _: &slatedb::RowEntry) {}

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        Arc::new(self.clone())
    }
}

impl slatedb::Filter for Forger {
    fn might_match(&self, _: &FilterQuery) -> bool {
        true
    }

    fn encode(&self, writer: &mut dyn slatedb::bytes::BufMut) {
        writer.put_slice(&self.0);
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn clamp_allocated_size(&self) -> Arc<dyn slatedb::Filter> {
        Arc::new(self.clone())
    }
}

/// A valid block that rules out every key.
pub fn empty_block() -> Vec<u8> {
    FilterBuilder::new(&"bloom:10".parse().unwrap()).finish().as_bytes().to_vec()
}

#[tokio::test]
async fn a_damaged_or_newer_block_says_maybe_and_is_counted() {
    let (mut flipped, mut newer) = (empty_block(), empty_block());
    flipped[3] ^= 1;
    newer[95] = 2;
    let checksum = crc32fast::hash(&newer[..96]);
    newer[96..100].copy_from_slice(&checksum.to_le_bytes());
    for (block, cause) in [(flipped, "damaged"), (newer, "unknown version"), (vec![], "truncated")]
    {
        let (store, filters) = (memory(), ours("auto:10"));
        let db = open(&store, vec![Arc::new(Forger(block))]).await;
        flush_keys(&db, 0..1001).await;
        db.close().await.unwrap();
        let db = open(&store, filters.policies()).await;
        check_keys(&db, 0..1000).await;
        let stats = filters.stats();
        assert_eq!((stats.total.unfiltered_reads, stats.total.unusable_tables), (2000, 1));
        assert!(stats.warnings[0].contains(cause), "{stats}");
    }
}

#[test]
fn the_block_is_the_one_in_the_format_spec() {
    let policy = &ours("compact:10").policies()[0];
    let (mut builder, mut bytes) = (policy.builder(), Vec::new());
    let (key, value) = (Bytes::from("apple"), slatedb::ValueDeletable::Tombstone);
    builder.add_entry(&slatedb::RowEntry { key, value, seq: 1, create_ts: None, expire_ts: None });
    builder.build().encode(&mut bytes);
    assert!(Filter::parse(&bytes).unwrap().may_contain("apple"));
    assert!(policy.decode(&bytes).might_match(&FilterQuery::point("apple".into())));
}
