//! `+stock`: tables keep RocksDB's own filter, and have ours as well.

use std::fs;

use rocksdb::{DB, Options};
use skipstone::{Config, Db, FilterKind, Layout};

use crate::fixture::*;

const KEYS: u32 = 20_000;

fn cautious() -> Config {
    config("auto:10+stock")
}

fn stock() -> Options {
    uncompacted(options_with(|table| table.set_bloom_filter(10.0, false)))
}

/// Under a FIFO size limit, our filter goes in a sidecar.
fn size_limited() -> Options {
    fifo(stock(), 1 << 30)
}

#[test]
fn stock_rocksdb_is_fast_at_any_moment_and_only_our_filter_is_held() {
    let folder = folder();
    let (path, follower) = (folder.path().join("db"), folder.path().join("follower"));
    let db = Db::open(&stock(), &path, &cautious()).unwrap();
    for step in [
        |db: &DB| flush_tables(db, 4, KEYS / 4),
        |db: &DB| {
            flush_keys(db, [0, KEYS - 1]);
            db.compact_range::<&str, &str>(None, None);
        },
    ] {
        step(&db);
        assert!(check_keys(KEYS, gated(&db)) < 80, "RocksDB's own filter would pass 200");
        let stats = db.stats();
        let ours = Some(FilterKind::Skipstone(Layout::Compact));
        assert!(stats.tables().all(|table| !table.from_sidecar && table.kind == ours), "{stats}");
        assert!(stats.total.memory_bytes < u64::from(KEYS) * 11 / 8 && stats.warnings.is_empty());
        assert_filtered(KEYS, plain(&DB::open_as_secondary(&stock(), &path, &follower).unwrap()));
    }
    drop(db);
    assert!(!path.join("skipstone").exists());
    assert_filtered(KEYS, plain(&DB::open(&stock(), &path).unwrap()));
}

#[test]
fn a_sidecar_that_is_lost_or_cannot_be_written_leaves_the_tables_own_filter() {
    let folder = folder();
    flush_keys(&Db::open(&size_limited(), &folder, &cautious()).unwrap(), 0..KEYS / 2);
    fs::remove_dir_all(folder.path().join("skipstone")).unwrap();
    fs::write(folder.path().join("skipstone"), "in the way").unwrap();
    let db = Db::open(&size_limited(), &folder, &cautious()).unwrap();
    flush_keys(&db, KEYS / 2..KEYS);
    assert_gated(&db, KEYS, gated(&db));
    assert!(db.stats().tables().all(|table| table.kind == Some(FilterKind::RocksDbBloom)));
    assert!(db.stats().warnings.iter().any(|it| it.contains("gets no sidecar")), "{}", db.stats());

    fs::remove_file(folder.path().join("skipstone")).unwrap();
    flush_keys(&db, [KEYS]);
    eventually(|| !db.stats().warnings.iter().any(|it| it.contains("gets no sidecar")));
    assert_eq!(skipstone::Backfill::new(&cautious()).run(&folder).unwrap().built.len(), 2);
    eventually(|| db.stats().warnings.is_empty());
}

#[test]
fn prefixes_go_in_the_extra_block_and_the_sidecar_too() {
    for (options, in_sidecar) in [(stock(), false), (size_limited(), true)] {
        let folder = folder();
        let db = Db::open(&with_prefixes(options, 11), &folder, &cautious()).unwrap();
        flush_keys(&db, 0..2000);
        assert_gated(&db, 2000, |key| db.prefix_iterator(key).next().is_some());
        let expected = (in_sidecar, Some(FilterKind::Skipstone(Layout::Compact)));
        assert!(db.stats().tables().all(|table| (table.from_sidecar, table.kind) == expected));
    }
}

#[test]
fn the_sidecar_of_a_table_that_a_crash_left_unlisted_is_cleared_out() {
    let folder = folder();
    let [path, other] = ["db", "other"].map(|name| folder.path().join(name));
    [&path, &other]
        .iter()
        .for_each(|path| flush_keys(&Db::open(&size_limited(), path, &cautious()).unwrap(), 0..10));
    let (own, stray) = (sidecar_files(&path), sidecar_files(&other).remove(0));
    fs::copy(&stray, path.join("skipstone").join(stray.file_name().unwrap())).unwrap();
    // While its table is there, it may be one that is about to be listed.
    fs::copy(&table_files(&other)[0], path.join("000099.sst")).unwrap();
    assert_eq!(skipstone::Backfill::new(&cautious()).run(&path).unwrap().removed, 0);

    let _db = Db::open(&size_limited(), &path, &cautious()).unwrap();
    eventually(|| sidecar_files(&path) == own);
}
