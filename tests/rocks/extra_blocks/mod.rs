//! Extra blocks: the filter of keys under `+stock`, and the range filter, which are stored inside their table.

mod copies;
mod damage;
mod table_options;

use std::path::Path;

use rocksdb::{DB, Options};
use skipstone::{Config, Db, FilterKind};

use crate::fixture::*;

const KEYS: u32 = 6000;

fn both() -> Config {
    config("auto:10+stock+ranges:16")
}

/// RocksDB's filter passes about a third of absent keys here, so it cannot be mistaken for ours.
fn weak_stock() -> Options {
    uncompacted(options_with(|table| table.set_bloom_filter(2.0, false)))
}

/// The blocks that are visited by lookups of absent keys, and by scans that find nothing.
fn wasted_blocks(db: &DB) -> [u64; 2] {
    [check_keys(KEYS, plain(db)), check_keys(KEYS, scanning_forward(db))]
}

/// Checks every answer, that both filters save reads, and that they come from inside the tables.
#[track_caller]
fn assert_served_from_tables(db: &Db, path: &Path) {
    let (wasted, stats) = (wasted_blocks(db), db.stats());
    assert!(wasted.iter().all(|&blocks| blocks < u64::from(KEYS) / 20), "{wasted:?}: {stats}");
    for table in stats.tables() {
        assert!(matches!(table.kind, Some(FilterKind::Skipstone(_))), "{stats}");
        assert!(!table.from_sidecar && table.counts.range_filter_bytes > 0, "{stats}");
    }
    assert!(stats.warnings.is_empty() && stats.total.unusable_tables == 0, "{stats}");
    assert!(!path.join("skipstone").exists());
}
