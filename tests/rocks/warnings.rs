//! Where the benefit is lost the user is told, for as long as it is.

use rocksdb::{DB, Options};
use skipstone::{Backfill, Db, Stats, install};

use crate::fixture::*;

#[track_caller]
fn assert_warns(stats: &Stats, words: &str) {
    assert!(stats.warnings.len() == 1 && stats.warnings[0].contains(words), "{:?}", stats.warnings);
}

fn installed(setting: &str) -> Options {
    let mut options = options();
    install(&mut options, &config(setting)).unwrap();
    options
}

#[test]
fn replacing_the_users_filter_with_a_smaller_one_is_told() {
    let own = [
        (options_with(|table| table.set_bloom_filter(20.0, false)), 20),
        (options_with(|table| table.set_ribbon_filter(20.0)), 13),
        (changed(options(), "block_based_table_factory={filter_policy=bloomfilter:16}"), 16),
        (installed("compact:18"), 18),
    ];
    for (own, bits) in own {
        let open = |setting| {
            let families = [("wide", own.clone())];
            Db::open_cf_with_opts(&options(), folder(), families, &config(setting)).unwrap().stats()
        };
        let told = format!("had filters of {bits} bits a key, and new tables get 10.");
        assert_warns(&open("auto:10"), &format!("\"wide\" {told}"));
        assert_eq!(open("auto:10;wide=bloom:20").warnings, [""; 0]);
        let mut options = own.clone();
        assert_warns(&install(&mut options, &bloom()).unwrap().stats(), &told);
    }
    let mut usual = options_with(|table| table.set_bloom_filter(10.0, false));
    assert_eq!(install(&mut usual, &bloom()).unwrap().stats().warnings, [""; 0]);
}

#[test]
fn opening_by_name_after_install_is_told_also_where_nothing_is_written() {
    let (folder, scratch) = (folder(), folder());
    flush_family(&Db::open_cf(&options(), &folder, ["one"], &bloom()).unwrap(), "one", 1000);
    type Open = fn(&Options, &std::path::Path, &std::path::Path) -> DB;
    let opens: [Open; 3] = [
        |options, path, own| DB::open_cf_as_secondary(options, path, own, ["one"]).unwrap(),
        |options, path, _| DB::open_cf_for_read_only(options, path, ["one"], false).unwrap(),
        |options, path, _| DB::open_cf(options, path, ["one"]).unwrap(),
    ];
    for open in opens {
        let mut options = options();
        let filters = install(&mut options, &bloom()).unwrap();
        drop(open(&options, folder.path(), scratch.path()));
        assert_warns(&filters.stats(), "reads its tables without Skipstone");
        let own = [("one", options.clone())];
        let db = DB::open_cf_with_opts_for_read_only(&options, &folder, own, false).unwrap();
        assert_filtered(1000, in_family(&db, "one"));
        assert_eq!(filters.stats().warnings, [""; 0]);
    }

    // A column family may have an `install` of its own.
    let mut options = options();
    let filters = install(&mut options, &bloom()).unwrap();
    let own = [("one", installed("bloom:10"))];
    let db = DB::open_cf_with_opts_for_read_only(&options, &folder, own, false).unwrap();
    assert_filtered(1000, in_family(&db, "one"));
    assert_eq!(filters.stats().warnings, [""; 0]);
}

#[test]
fn an_ingested_table_with_no_filter_is_told_of_until_it_has_one() {
    let (folder, scratch) = (folder(), folder());
    let (db, file) = (Db::open(&options(), &folder, &bloom()).unwrap(), scratch.path().join("in"));
    write_table(&installed("bloom:10"), &file, 0..500);
    db.ingest_external_file(vec![&file]).unwrap();
    assert_eq!(db.stats().warnings, [""; 0]);
    write_table(&options(), &file, 500..1000);
    db.ingest_external_file(vec![&file]).unwrap();
    assert_warns(&db.stats(), "has an ingested table with no filter");
    Backfill::new(&bloom()).run(&folder).unwrap();
    eventually(|| db.stats().warnings.is_empty());
    db.flush().unwrap();
    assert_gated(&db, 1000, gated(&db));
}

#[test]
fn a_column_family_that_writes_our_tables_again_is_no_longer_warned_of() {
    let (folder, mut ours) = (folder(), options());
    let filters = install(&mut ours, &bloom()).unwrap();
    for (own, warnings) in [(options(), 1), (ours.clone(), 0)] {
        let families = [("default", ours.clone()), ("one", own)];
        flush_family(&DB::open_cf_with_opts(&ours, &folder, families).unwrap(), "one", 100);
        assert_eq!(filters.stats().warnings.len(), warnings, "{}", filters.stats());
    }
}
