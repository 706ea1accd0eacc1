//! Coming from stock RocksDB, and going back to it.

use std::path::Path;
use std::process::Command;

use rocksdb::{BlockBasedOptions, BottommostLevelCompaction, CompactOptions, DB};
use skipstone::{Db, FilterKind, Layout};

use crate::fixture::*;

fn stock_bloom(table: &mut BlockBasedOptions) {
    table.set_bloom_filter(10.0, false);
}

#[test]
fn stock_tables_keep_filtering_and_are_gated_at_once() {
    type Tune = fn(&mut BlockBasedOptions);
    let kinds: [(FilterKind, Tune); 4] = [
        (FilterKind::RocksDbBloom, stock_bloom),
        (FilterKind::RocksDbRibbon, |table| table.set_ribbon_filter(10.0)),
        (FilterKind::RocksDbLegacyBloom, |table| {
            stock_bloom(table);
            table.set_format_version(4);
        }),
        (FilterKind::RocksDbBloom, |table| {
            stock_bloom(table);
            partitioned(table);
        }),
    ];
    for (kind, tune) in kinds {
        let folder = folder();
        flush_keys(&DB::open(&options_with(tune), &folder).unwrap(), (0..6000).step_by(2));
        let db = Db::open(&options(), &folder, &bloom()).unwrap();
        flush_keys(&db, (1..6000).step_by(2));
        assert_gated(&db, 6000, gated(&db));
        assert_filtered(6000, plain(&db));
        let kinds: Vec<_> = db.stats().tables().map(|table| table.kind.unwrap()).collect();
        assert_eq!(kinds, [kind, FilterKind::Skipstone(Layout::Bloom)]);
    }
}

#[test]
fn stock_rocksdb_finds_every_key_and_filters_again_after_the_rollback() {
    for shape in [|_: &mut BlockBasedOptions| {}, partitioned] {
        let folder = folder();
        let options = || {
            options_with(|table| {
                stock_bloom(table);
                shape(table);
            })
        };
        let wasted = || {
            let mut options = options();
            options.enable_statistics();
            check_keys(3000, plain(&DB::open(&options, &folder).unwrap()));
            3000 - options.get_ticker_count(rocksdb::statistics::Ticker::BloomFilterUseful)
        };
        flush_keys(&Db::open(&options(), &folder, &bloom()).unwrap(), 0..3001);
        assert_eq!(wasted(), 3000);

        let db = Db::open(&options(), &folder, &config("stock:10")).unwrap();
        let mut rewrite = CompactOptions::default();
        rewrite.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        db.compact_range_opt::<&str, &str>(None, None, &rewrite);
        assert_gated(&db, 3000, gated(&db));
        assert!(db.stats().tables().all(|table| table.kind == Some(FilterKind::RocksDbBloom)));
        drop(db);
        assert!(wasted() < 100);
    }
}

fn ldb(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("ldb");
    command.arg(format!("--db={}", folder.display())).arg("--ignore_unknown_options");
    let output = command.args(arguments).output().expect("./dev test installs rocksdb-tools");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn debians_ldb_finds_every_key_and_compacts_into_filtered_tables() {
    let chosen = "block_based_table_factory={format_version=5;filter_policy=bloomfilter:10}";
    let (folder, options) = (folder(), changed(options(), chosen));
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    flush_keys(&db, (0..2000).step_by(2));
    flush_keys(&db, (1..2000).step_by(2));
    drop(db);
    assert_eq!(ldb(folder.path(), &["scan"]).lines().count(), 2000);
    for index in [0, 1, 777, 1998, 1999] {
        assert_eq!(ldb(folder.path(), &["get", &stored(index)]), "value\n");
    }
    ldb(folder.path(), &["compact"]);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, 2000, gated(&db));
    assert!(db.stats().tables().all(|table| table.kind == Some(FilterKind::RocksDbBloom)));
}
