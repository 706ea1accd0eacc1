//! What reaches an operator's dashboards and logs.

use std::fs::{self, File};

use skipstone::{ColumnFamilyDescriptor, Db, Stats, install};

use crate::fixture::*;
use crate::trial;

/// The value of the one sample whose line starts so.
#[track_caller]
fn sample(text: &str, series: &str) -> u64 {
    let values: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(series)).collect();
    assert_eq!(values.len(), 1, "{series} in\n{text}");
    values[0].trim().parse().unwrap()
}

#[test]
fn prometheus_gets_the_statistics_of_several_databases_with_names_kept_as_text() {
    let (folder, other, odd) = (folder(), folder(), "a\"b\\c\nd");
    let families = [ColumnFamilyDescriptor::new(odd, options())];
    let db = Db::open_cf_descriptors(&options(), &folder, families, &bloom().backfill(1)).unwrap();
    flush_keys(&db, 0..1000);
    db.put_cf(&db.cf_handle(odd).unwrap(), "key", "").unwrap();
    db.flush_cf(&db.cf_handle(odd).unwrap()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    let mut options = options();
    let filters = install(&mut options, &bloom()).unwrap();
    let ungated = rocksdb::DB::open(&options, &other).unwrap();
    flush_keys(&ungated, 0..1000);
    assert_filtered(1000, plain(&ungated));

    let (one, two) = (db.stats(), filters.stats());
    let text = Stats::to_prometheus([("one", &one), ("two", &two)]);
    for (series, value) in [
        (r#"gate_keys_total{database="one",outcome="rejected"}"#, one.gate.unwrap().rejected),
        (r#"reads_skipped_total{database="two",column_family="default"}"#, two.total.reads_skipped),
        (
            r#"false_positives_total{database="two",column_family="default"}"#,
            two.total.false_positives,
        ),
        (
            r#"filter_bytes{database="two",column_family="default",level="0"}"#,
            two.total.filter_bytes,
        ),
        (r#"tables{database="one",column_family="a\"b\\c\nd",level="0"}"#, 1),
        (r#"backfill_waiting_tables{database="one"}"#, 0),
    ] {
        assert_eq!(sample(&text, &format!("skipstone_{series}")), value);
    }
    assert!(!text.contains(r#"gate_enabled{database="two"}"#));
    // The format wants each metric's lines together, under one heading.
    let mut headings = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with("# HELP")) {
        match line.strip_prefix("# TYPE ") {
            Some(heading) => headings.push(heading.split(' ').next().unwrap()),
            None => assert_eq!(line.split('{').next(), headings.last().copied()),
        }
    }
    assert!(
        headings.iter().all(|name| headings.iter().filter(|other| *other == name).count() == 1)
    );
}

#[test]
fn a_column_familys_counters_do_not_fall_when_an_ingested_table_goes() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    let filters = install(&mut options, &bloom()).unwrap();
    let (path, outside) = (folder.path().join("db"), folder.path().join("outside"));
    write_table(&options, &outside, 0..500);
    rocksdb::DB::open(&options, &path).unwrap().ingest_external_file(vec![outside]).unwrap();
    // After a reopening, only its neighbours show which column family the table is in.
    let db = rocksdb::DB::open(&options, &path).unwrap();
    flush_keys(&db, 499..510);
    assert_filtered(500, plain(&db));
    let skipped = || {
        let series = r#"skipstone_reads_skipped_total{database="db",column_family="default"}"#;
        sample(&Stats::to_prometheus([("db", &filters.stats())]), series)
    };
    let before = skipped();
    db.compact_range::<&str, &str>(None, None);
    assert!(before > 450 && skipped() == before);
}

#[test]
fn damage_is_a_tracing_warning_that_names_the_file() {
    // The subscriber is the whole process's.
    if trial::job().is_none() {
        return drop(trial::output_of_child(&[], "alone"));
    }
    let (folder, logs) = (folder(), folder());
    let log = logs.path().join("log");
    tracing_subscriber::fmt().with_writer(File::create(&log).unwrap()).init();
    flush_keys(&Db::open(&options(), &folder, &bloom()).unwrap(), 0..100);
    assert_eq!(fs::read_to_string(&log).unwrap(), "");

    let table = &table_files(folder.path())[0];
    damage_first_filter(folder.path());
    skipstone::Backfill::new(&bloom()).run(&folder).unwrap();
    let sidecar = &sidecar_files(folder.path())[0];
    fs::write(sidecar, "cut short").unwrap();
    check_keys(100, gated(&Db::open(&options(), &folder, &bloom()).unwrap()));
    let log = fs::read_to_string(log).unwrap();
    for (file, cause) in [(table, "checksum"), (sidecar, "truncated")] {
        let words = ["WARN", file.to_str().unwrap(), cause];
        assert_eq!(
            log.lines().filter(|line| words.iter().all(|it| line.contains(it))).count(),
            1,
            "{log}"
        );
    }
}
