//! Databases that earlier releases wrote. They are never regenerated.

use std::path::Path;

use rocksdb::{Direction, IteratorMode, Options, ReadOptions, SliceTransform};
use skipstone::Db;

use crate::fixture::*;

fn open(name: &str, options: &Options) -> Db {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name);
    Db::open_for_read_only(options, path, false, &bloom()).unwrap()
}

/// Each table's kind of filter, and whether that is a sidecar.
fn filters(db: &Db) -> Vec<(String, bool)> {
    db.stats().tables().map(|table| (table.kind.unwrap().to_string(), table.from_sidecar)).collect()
}

/// It has `stored(0)` to `stored(1499)`.
#[test]
#[cfg_attr(rocksdb_before_10_4, ignore = "RocksDB before 10.4 cannot read its format_version")]
fn a_database_with_each_layout_and_a_sidecar_opens_whole_and_filtered() {
    let db = open("v1-database", &options());
    assert_gated(&db, 1500, gated(&db));
    assert_eq!(
        filters(&db),
        [("bloom".into(), false), ("compact".into(), false), ("compact".into(), true)]
    );
}

/// It has `stored(n)` followed by `/a` and by `/b`, for `n` below 600.
#[test]
#[cfg_attr(rocksdb_before_10_4, ignore = "RocksDB before 10.4 cannot read its format_version")]
fn a_database_with_partitions_and_prefixes_opens_whole_and_filtered() {
    let mut options = options_with(partitioned);
    options.set_prefix_extractor(SliceTransform::create_fixed_prefix(11));
    let db = open("v1-partitions-and-prefixes", &options);
    assert_gated(&db, 600, |row| gated(&db)(&format!("{row}/b")));
    check_keys(600, |row| {
        let mut within = ReadOptions::default();
        within.set_prefix_same_as_start(true);
        db.iterator_opt(IteratorMode::From(row.as_bytes(), Direction::Forward), within).count() == 2
    });
    assert!(db.stats().total.prefix_seeks_skipped > 550, "{}", db.stats());
    assert_eq!(filters(&db), [("bloom".into(), false), ("compact".into(), false)]);
}
