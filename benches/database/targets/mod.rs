//! Every performance target, with a row for each measurement.
//!
//! `targets` runs them all. Words after it pick groups of rows, as in `targets recent writes`.
//! `3m` or `10m` picks one size of database, and `all-shapes` scans every shape of key.
//! `SKIPSTONE_BENCH_SHRINK=100` divides the sizes by 100, to check that the benchmark works.

mod families;
pub mod memory;
mod reads;
mod recent;
mod report;
mod scans;
mod writes;

use rocksdb::{DB, WriteBatch};
use tempfile::TempDir;

use crate::store::{Contender, STANDARD, Workload, copy_of, gate, scratch_root, shrink};
use crate::timing::arguments;

const GROUPS: [&str; 15] = [
    "control",
    "recent",
    "recent-long",
    "writes",
    "scans",
    "families",
    "cold-cache",
    "open-files",
    "build",
    "cached",
    "hash-index",
    "uncached",
    "mixed",
    "absent",
    "empty-scan",
];
const MODIFIERS: [&str; 4] = ["targets", "3m", "10m", "all-shapes"];

pub fn run() {
    for word in arguments() {
        let known = GROUPS.contains(&&*word) || MODIFIERS.contains(&&*word);
        assert!(known, "`{word}` is not one of {GROUPS:?} or {MODIFIERS:?}");
    }
    if shrink() > 1 {
        println!("Sizes are divided by {}, so these figures say nothing of the targets.", shrink());
    }
    report::print_header();
    let group = |name: &str, run: fn()| {
        if picked(name) {
            run();
        }
    };
    group("control", reads::stock_against_itself);
    group("recent", || recent::run("recent", 24, 10_000));
    group("recent-long", || recent::run("recent-long", 10_000, 100));
    group("writes", writes::run);
    group("scans", scans::with_rows);
    group("families", families::run);
    group("cold-cache", || memory::mostly_cold_tables("cold-cache"));
    group("open-files", || memory::mostly_cold_tables("open-files"));
    group("build", memory::one_large_table);
    reads::run();
    group("empty-scan", scans::empty);
}

fn named(word: &str) -> bool {
    arguments().iter().any(|argument| argument == word)
}

/// Every group is picked when none is named.
fn picked(group: &str) -> bool {
    named(group) || !GROUPS.into_iter().any(named)
}

fn scaled(size: usize) -> usize {
    (size / shrink()).max(1)
}

/// The sizes that the command line picks, in millions of keys.
fn sizes() -> Vec<usize> {
    let both = !named("3m") && !named("10m");
    [3, 10].into_iter().filter(|millions| both || named(&format!("{millions}m"))).collect()
}

fn standard(millions: usize) -> Workload {
    Workload {
        keys: scaled(millions * 1_000_000) as u64,
        flush_every: scaled(STANDARD.flush_every as usize) as u64,
        table_bytes: scaled(STANDARD.table_bytes).max(256 << 10),
        ..STANDARD
    }
}

/// Skipstone with its default setting.
fn ours() -> Contender {
    gate(&skipstone::Config::default().to_string())
}

/// A copy of the contender's database called `name`, which `build` makes on first use.
fn kept(name: &str, contender: &Contender, build: impl FnOnce(&std::path::Path)) -> TempDir {
    let folder = scratch_root().join(format!("targets-{name}-{}", contender.filter_name()));
    if !folder.exists() {
        let unfinished = tempfile::tempdir_in(scratch_root()).unwrap();
        build(unfinished.path());
        std::fs::rename(unfinished.keep(), &folder).unwrap();
    }
    copy_of(&folder)
}

/// A key of 12 bytes. Keys sort as their numbers do.
fn small_key(number: u64) -> [u8; 12] {
    let mut key = *b"row_00000000";
    key[4..].copy_from_slice(&number.to_be_bytes());
    key
}

/// Rows with keys of 12 bytes and values of 8.
fn small_rows(numbers: impl Iterator<Item = u64>) -> WriteBatch {
    let mut batch = WriteBatch::default();
    numbers.for_each(|number| batch.put(small_key(number), number.to_le_bytes()));
    batch
}

fn write(db: &DB, batch: WriteBatch, logged: bool) {
    #[cfg(rocksdb_borrows_batches)]
    let batch = &batch;
    if logged { db.write(batch) } else { db.write_without_wal(batch) }.unwrap();
}
