//! `bench` on an existing database. These check what is raced and reported, and never how fast it was.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::service::{self, KEYS, key};
use crate::{Shell, column, number};

fn bench(shell: &Shell, flags: &str) -> Value {
    shell.json(&format!("bench db --seconds 0.3{flags}"))
}

fn has_note(report: &Value, words: &str) -> bool {
    report["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(words))
}

#[test]
fn a_trace_is_replayed_by_column_family_and_no_file_changes() {
    let shell = Shell::new();
    let db = service::open(&shell);
    service::trace(&shell, &db, || {
        service::serve(&db);
        db.raw_iterator_cf(&db.cf_handle("rows").unwrap()).seek(key(5));
    });
    drop(db);
    let before = shell.contents("db");
    let report = bench(&shell, " --trace trace");
    assert!(shell.contents("db") == before && !shell.path("db/skipstone").exists());

    assert_eq!(report["reads_from"], "trace");
    assert!((0.7..0.8).contains(&number(&report["absent_share"])), "{report}");
    assert_eq!(column(&report["column_families"], "/name"), ["seen", "rows"]);
    assert_eq!(column(&report["column_families"], "/absent_share"), [1.0, 0.0]);
    let speedup = &report["speedup"];
    for peer in ["over_current", "over_tuned"] {
        let spread = &speedup[format!("{peer}_spread")];
        assert!(
            [&spread[0], &speedup[peer], &spread[1]].map(number).is_sorted()
                && number(&spread[0]) > 0.0
        );
    }
    let over_best = number(&speedup["over_tuned"]).min(number(&speedup["over_current"]));
    assert_eq!(report["worth_it"], over_best >= 1.2);
    // Only one of the two column families has filters now. Both get them in the other two.
    let [current, tuned, ours] =
        ["current", "tuned", "skipstone"].map(|it| number(&report["filter_bytes"][it]));
    assert!(
        (1.6..2.4).contains(&(ours / current)) && (0.8..1.25).contains(&(ours / tuned)),
        "{report}"
    );

    // A trace that is still being written ends inside a record.
    let whole = std::fs::read(shell.path("trace")).unwrap();
    shell.write("cut", &whole[..whole.len() / 2]);
    assert!(
        shell
            .run("bench db --seconds 0.3 --trace cut")
            .contains("orth it. With Skipstone these reads are")
    );
}

#[test]
fn without_a_trace_it_says_where_the_share_of_absent_keys_came_from() {
    let shell = Shell::new();
    let db = service::open(&shell);
    let source = |flags| {
        let report = bench(&shell, flags);
        (report["reads_from"].as_str().unwrap().to_owned(), number(&report["absent_share"]), report)
    };
    assert!(matches!(source(""), (from, 0.5, _) if from == "assumed"));
    service::serve(&db);
    service::wait_for_statistics(&shell);
    let (from, share, report) = source("");
    assert_eq!((&*from, share), ("log", 0.75));
    assert_eq!(report["column_families"][1]["absent_share"], 0.0);

    let seen = db.cf_handle("seen").unwrap();
    (0..KEYS / 2).for_each(|index| db.delete_cf(&seen, key(2 * index)).unwrap());
    db.flush_cf(&seen).unwrap();
    let (from, share, report) = source(" --absent-share 0.9 --cf seen");
    assert_eq!((&*from, share), ("absent-share", 0.9));
    assert!(
        (0.85..0.95).contains(&number(&report["column_families"][0]["absent_share"])),
        "{report}"
    );
    assert!(has_note(&report, "are deleted ones"), "{report}");
}

#[test]
fn a_range_of_a_large_database_is_raced_beside_a_writer_that_deletes_its_tables() {
    let shell = Shell::new();
    let (db, done) = (service::open(&shell), AtomicBool::new(false));
    let whole = bench(&shell, " --absent-share 0.5");
    let part = std::thread::scope(|scope| {
        scope.spawn(|| {
            let seen = db.cf_handle("seen").unwrap();
            while !done.load(Ordering::Relaxed) {
                [0, 2 * KEYS]
                    .iter()
                    .for_each(|&index| db.put_cf(&seen, key(index), "new").unwrap());
                db.compact_range_cf::<&str, &str>(&seen, None, None);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let output = shell
            .command("bench db --seconds 0.3 --absent-share 0.5 --count 10000 --json")
            .output();
        done.store(true, Ordering::Relaxed);
        serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()
    });
    assert!(whole["share_of_database"] == 1.0 && has_note(&part, "Only a range"), "{part}");
    let bytes = |report: &Value| number(&report["filter_bytes"]["skipstone"]);
    assert!(bytes(&part) < 0.6 * bytes(&whole), "{part}");
    for share in column(&part["column_families"], "/absent_share") {
        assert!((0.4..0.6).contains(&number(share)), "{part}");
    }
}

#[test]
fn what_cannot_be_raced_is_refused_with_its_cause() {
    let shell = Shell::new();
    drop(rocksdb::DB::open_default(shell.path("empty")).unwrap());
    shell.refuses("bench empty", &["empty", "no tables"]);
    shell.refuses("bench stored.txt --absent-share 0.5", &["directory"]);
    let db = service::open(&shell);
    shell.refuses("bench db --cf nothing", &["no such column family", "seen"]);
    shell.refuses("bench db --trace stored.txt", &["stored.txt", "not a trace"]);
    shell.refuses("bench db --trace missing", &["missing", "No such file"]);
    service::trace(&shell, &db, || db.put("only", "a write").unwrap());
    shell.refuses("bench db --trace trace", &["no reads"]);
    service::trace(&shell, &db, || service::serve(&db));
    let mut bytes = std::fs::read(shell.path("trace")).unwrap();
    // A `MultiGet` of two keys has its count after a word of flags.
    let batch = bytes.windows(12).position(|it| it == b"\0\x07\0\0\0\0\0\0\x02\0\0\0").unwrap();
    bytes[batch + 11] = 0x7f;
    shell.write("trace", bytes);
    shell.refuses("bench db --trace trace", &["trace", "damaged"]);
    for share in ["75", "NaN", "75%"] {
        shell.exits(2, &format!("bench db --absent-share {share}"));
    }
}

#[test]
fn tuned_stock_saves_reads_with_ribbon_filters_that_the_tables_lack() {
    use rocksdb::statistics::Ticker;
    use skipstone_adapter::binding::tuned_stock::TunedStock;

    let shell = Shell::new();
    shell.run("load db stored.txt --filter none");
    let (mut options, tuned) = (rocksdb::Options::default(), TunedStock::new(14.7));
    options.enable_statistics();
    tuned.apply_to(&mut options);
    let db = rocksdb::DB::open_for_read_only(&options, shell.path("db"), false).unwrap();
    for index in 0..9999 {
        assert_eq!(db.get(format!("key{index:05}")).unwrap().is_some(), index % 2 == 0);
    }
    assert!(options.get_ticker_count(Ticker::BloomFilterUseful) > 4950);
    assert!((5500..7500).contains(&tuned.filter_bytes()));
}

#[test]
fn skipstone_is_raced_with_the_setting_that_was_asked_for_and_only_where_it_can_run() {
    let shell = Shell::new();
    shell.run("load db stored.txt --filter bloom:30");
    let bytes = &bench(&shell, "")["filter_bytes"];
    let [current, tuned, ours] = ["current", "tuned", "skipstone"].map(|it| number(&bytes[it]));
    assert!(current > 2.0 * ours && ours < 1.1 * tuned, "{bytes}");
    shell.refuses("bench db --filter off", &["db", "its setting is off"]);

    // The system's `ldb` has an older RocksDB.
    shell.tool("ldb --db=old --create_if_missing batchput a 1 b 2 z 3");
    shell.tool("ldb --db=old compact");
    assert!(shell.run("bench old --seconds 0.1").contains("Upgrade first"));
}
