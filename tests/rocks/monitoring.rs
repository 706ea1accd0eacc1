//! What reaches an operator's dashboards and logs.

use std::fs::{self, File};

use rocksdb::statistics::Ticker;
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
    assert_eq!(db.get_cf(&db.cf_handle(odd).unwrap(), "other"), Ok(None));
    let mut options = options();
    let filters = install(&mut options, &bloom()).unwrap();
    let ungated = rocksdb::DB::open(&options, &other).unwrap();
    flush_keys(&ungated, 0..1000);
    assert_filtered(1000, plain(&ungated));

    let (one, two) = (db.stats(), filters.stats());
    let text = Stats::to_prometheus([("one", &one), ("two", &two)]);
    for (series, value) in [
        (
            r#"gate_keys_total{database="one",column_family="default",outcome="rejected"}"#,
            one.gate.unwrap().rejected - 1,
        ),
        (r#"gate_keys_total{database="one",column_family="a\"b\\c\nd",outcome="rejected"}"#, 1),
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
fn the_gates_totals_do_not_fall_when_a_column_family_is_dropped() {
    let folder = folder();
    type Shared = skipstone::DbWithThreadMode<rocksdb::MultiThreaded>;
    let db = Shared::open_cf(&options(), &folder, ["gone"], &bloom()).unwrap();
    let old = db.cf_handle("gone").unwrap();
    assert_eq!(db.get_cf(&old, "key"), Ok(None));
    let rejected = |stats: Stats| {
        let shares = stats.gate_by_column_family.values().map(|it| it.rejected);
        assert_eq!(stats.gate.unwrap().rejected, shares.sum::<u64>());
        Vec::from_iter(stats.gate_by_column_family.into_iter().map(|it| (it.0, it.1.rejected)))
    };
    assert_eq!(rejected(db.stats()), [("default".into(), 0), ("gone".into(), 1)]);
    db.drop_cf("gone").unwrap();
    db.create_cf("gone", &options()).unwrap();
    drop(old);
    assert_eq!(db.get_cf(&db.cf_handle("gone").unwrap(), "key"), Ok(None));
    assert_eq!(rejected(db.stats()), [("".into(), 1), ("default".into(), 0), ("gone".into(), 1)]);
    db.drop_cf("gone").unwrap();
    assert_eq!(rejected(db.stats()), [("".into(), 2), ("default".into(), 0)]);
}

#[test]
fn rocksdbs_own_counters_include_what_the_gate_answered() {
    let folder = folder();
    let db = Db::open(&uncompacted(options()), &folder, &"stock:10".parse().unwrap()).unwrap();
    // With fewer tables, RocksDB would ask those too whose range does not hold the key.
    [0..1000, 500..1500, 200..300, 900..1200].into_iter().for_each(|keys| flush_keys(&db, keys));
    drop(db);
    let counted = || {
        let mut options = uncompacted(options());
        skipstone_adapter::binding::saved_options::change(
            &mut options,
            "block_based_table_factory={filter_policy=bloomfilter:10}",
        )
        .unwrap();
        options.enable_statistics();
        options
    };
    let ticks = |options: &rocksdb::Options, db: &rocksdb::DB| {
        check_keys_in_turn(1500, plain(db));
        for batch in 0..20 {
            db.multi_get((0..8).map(|index| absent(batch * 8 + index)));
            db.multi_get([stored(batch), absent(1000 + batch)]);
        }
        [
            Ticker::NumberKeysRead,
            Ticker::NumberMultigetCalls,
            Ticker::NumberMultigetKeysRead,
            Ticker::MemtableMiss,
            Ticker::BloomFilterUseful,
        ]
        .map(|ticker| options.get_ticker_count(ticker))
    };
    let (theirs, ours) = (counted(), counted());
    let stock = ticks(&theirs, &rocksdb::DB::open(&theirs, &folder).unwrap());
    let db = Db::open(&ours, &folder, &bloom()).unwrap();
    assert_eq!(ticks(&ours, &db), stock);
    assert!(gate_stats(&db).rejected > 1500);
}

#[test]
fn a_filter_that_was_left_out_on_purpose_raises_no_alert() {
    let limited = bloom().memory_limit(&skipstone::MemoryLimit::new(0));
    let none: skipstone::Config = "none".parse().unwrap();
    for (writer, reader, for_hits, alerts) in [
        (&none, &none, false, 0),
        (&bloom(), &bloom(), true, 0),
        (&bloom(), &limited, false, 0),
        (&none, &bloom(), false, 1),
    ] {
        let (folder, mut options) = (folder(), options());
        options.set_optimize_filters_for_hits(for_hits);
        let db = Db::open(&options, &folder, writer).unwrap();
        flush_keys(&db, 0..100);
        flush_keys(&db, 0..100);
        db.compact_range::<&str, &str>(None, None);
        drop(db);
        let db = Db::open(&options, &folder, reader).unwrap();
        let stats = db.stats();
        let lacking =
            stats.warnings.iter().filter(|warning| warning.contains("skipstone backfill"));
        assert_eq!((stats.total.unusable_tables, lacking.count() as u64), (1, alerts));
        // A memory limit that costs this much has a warning of its own.
        assert_eq!(stats.warnings.len() as u64, alerts + u64::from(stats.memory_limit.is_some()));
        assert_eq!(stats.total.unfiltered_by_choice, 1 - alerts);
        assert_eq!(db.property_int_value("skipstone.unusable-tables"), Ok(Some(alerts)));
        let series =
            r#"skipstone_unusable_tables{database="db",column_family="default",level="6"}"#;
        assert_eq!(sample(&Stats::to_prometheus([("db", &stats)]), series), alerts);
    }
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
