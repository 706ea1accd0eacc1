//! `advise` goes by the real lookups, and `backfill` delivers what it predicts.

use std::fs;

use serde_json::Value;

use crate::service::{self, KEYS, key};
use crate::{Shell, column, number};

fn recommended(advice: &Value) -> f64 {
    let options = advice["options"].as_array().unwrap();
    number(
        &options.iter().find(|it| it["setting"] == advice["recommended"]).unwrap()["wasted_reads_per_absent_key"],
    )
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not near {expected}");
}

#[test]
fn a_column_family_that_never_misses_has_no_weight_by_the_log_or_by_a_trace() {
    let shell = Shell::new();
    let db = service::open(&shell);
    let now = |advice: &Value| number(&advice["options"][0]["wasted_reads_per_absent_key"]);
    assert!(now(&shell.json("advise db")) > 1.0);
    service::trace(&shell, &db, || service::serve(&db));
    service::wait_for_statistics(&shell);
    for line in ["advise db", "advise db --trace trace"] {
        let advice = shell.json(line);
        assert_eq!(column(&advice["column_families"], "/share_of_absent_keys"), [0.0, 1.0, 0.0]);
        assert_near(number(&advice["absent_share"]), 0.75, 0.01);
        assert!((0.015..0.05).contains(&now(&advice)), "{advice}");
        assert!(shell.run(line).contains("skipstone bench DB"));
    }
}

#[test]
fn deleted_keys_are_counted_as_reads_that_no_filter_saves() {
    let shell = Shell::new();
    let db = service::open(&shell);
    let seen = db.cf_handle("seen").unwrap();
    (0..KEYS / 4).for_each(|index| db.delete_cf(&seen, key(2 * index)).unwrap());
    db.delete_range_cf(&seen, key(KEYS), key(KEYS + 2000)).unwrap();
    db.flush_cf(&seen).unwrap();
    let lines =
        |indices: Vec<u32>| String::from_iter(indices.into_iter().map(|index| key(index) + "\n"));
    shell.write(
        "deleted.txt",
        lines((0..1000).chain(KEYS / 2..KEYS / 2 + 1000).map(|it| 2 * it).collect()),
    );
    shell.write("half.txt", lines((0..2000).collect()));
    for (file, share) in [("deleted.txt", 1.0), ("half.txt", 0.5)] {
        let advice = shell.json(&format!("advise db --cf seen --absent {file}"));
        assert_eq!(advice["column_families"][0]["deleted_share"], share);
        assert_near(recommended(&advice), share, 0.02);
    }
    for command in ["advise", "inspect"] {
        assert!(shell.run(&format!("{command} db")).contains("of the entries are tombstones"));
    }
}

#[test]
fn a_sample_that_is_a_trace_is_refused_and_an_empty_column_family_wastes_nothing() {
    let shell = Shell::new();
    let db = service::open(&shell);
    service::trace(&shell, &db, || service::serve(&db));
    shell.refuses("advise db --absent trace", &["trace", "--trace"]);
    shell.refuses("advise db --trace absent.txt", &["absent.txt", "not a trace"]);
    shell.write("far.txt", "zebra\n");
    assert!(
        shell.run("advise db --absent far.txt").contains("No key of the sample is in the range")
    );
    for flags in
        ["", " --json", " --cf default", " --cf default --json", " --absent absent.txt --json"]
    {
        let printed = shell.run(&format!("advise db{flags}"));
        assert!(["-0 ", "-0\n", "-0.0", "NaN"].iter().all(|it| !printed.contains(it)), "{printed}");
    }
}

#[test]
fn only_the_ways_in_that_suit_the_databases_rocksdb_are_offered() {
    let shell = Shell::new();
    shell.run("load db stored.txt --filter stock:10");
    let ways = |database: &str| {
        let lines = &shell.json(&format!("advise {database}"))["lines"];
        ["rust", "c", "preload"].map(|way| lines[way].is_string())
    };
    assert_eq!(ways("db"), [true; 3]);
    let options = skipstone_adapter::offline::last_run::newest_options(&shell.path("db")).unwrap();
    let saved = fs::read_to_string(&options).unwrap();
    fs::write(&options, saved.replace(env!("SKIPSTONE_BUILT_ROCKSDB_VERSION"), "9.8.4")).unwrap();
    assert_eq!(ways("db"), [false, true, true]);
    assert!(shell.run("advise db").contains("c-library PREFIX --rocksdb 9.8.4"));
    shell.write("db/rocksdict-config.json", "{}");
    assert_eq!(ways("db"), [false; 3]);

    // The system's `ldb` has an older RocksDB.
    shell.tool("ldb --db=old --create_if_missing put key value");
    shell.tool("ldb --db=old compact");
    let printed = shell.run("advise old");
    assert!(
        ways("old") == [false; 3]
            && !printed.contains("LD_PRELOAD")
            && printed.contains("Upgrade first")
    );
}

#[test]
fn backfill_delivers_what_advise_predicts_and_says_why_it_skips_each_table() {
    let shell = Shell::new();
    let db = service::open(&shell);
    service::serve(&db);
    service::wait_for_statistics(&shell);
    drop(db);
    let advice = shell.json("advise db");
    let line = format!("backfill db --filter {}+stock", advice["recommended"].as_str().unwrap());
    let done = shell.json(&line);
    assert_eq!(done["skipped"], 0);
    assert_near(number(&done["wasted_reads_after"]), recommended(&advice), 0.02);
    assert_near(number(&advice["wasted_reads_after_backfill"]), recommended(&advice), 0.02);
    let measured = &shell.json("inspect db --cf seen")["wasted_reads_with_skipstone"];
    assert_near(number(measured), recommended(&advice), 0.3);

    let again = shell.json(&line);
    let reasons = column(&again["unneeded"], "/reason");
    assert!(
        again["built"] == 0
            && again["skipped"] == reasons.len()
            && again["skipped"] == done["built"]
    );
    assert!(reasons.iter().all(|reason| reason.as_str().unwrap().contains("about as good")));
    assert!(shell.run("backfill db --filter none;rows=off").contains("setting is off"));
}

#[test]
fn nothing_is_to_be_done_after_a_rollback_from_stock_and_both_filters_are_listed() {
    let shell = Shell::new();
    let bloom = "block_based_table_factory={filter_policy=bloomfilter:10}";
    shell.run("load db stored.txt --filter stock:10");
    shell.run("backfill db --filter auto:10+stock");
    shell.run(&format!("load db absent.txt --filter auto:10+stock --rocksdb {bloom}"));
    assert_eq!(
        column(&shell.json("inspect db")["tables"], "/own_filter/kind"),
        ["rocksdb-bloom"; 2]
    );
    let (options, _) =
        skipstone_adapter::binding::saved_options::for_opening(&shell.path("db"), false).unwrap();
    drop(rocksdb::DB::open(&options, shell.path("db")).unwrap());
    let report = shell.json("inspect db --check");
    assert_eq!(report["column_families"][0]["reader"], "stock");
    assert_eq!(column(&report["tables"], "/own_filter/kind"), ["rocksdb-bloom"; 2]);
}
