//! Every bad state raises a warning, which reaches RocksDB's LOG and the alert rules.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocksdb::DB;
use skipstone::{Backfill, Db, Stats, install};

use crate::fixture::*;

fn log_of(folder: &Path) -> String {
    fs::read_to_string(folder.join("LOG")).unwrap()
}

fn number(db: &DB, name: &str) -> u64 {
    db.property_int_value(format!("skipstone.{name}").as_str()).unwrap().unwrap()
}

/// Ours shrink, and RocksDB's own Bloom filters can only be let go.
#[test]
fn a_memory_limit_warns_once_it_has_doubled_the_wasted_reads() {
    for (setting, harmless, harmful) in [("compact:16", 1.02, 24_000), ("stock:10", 1.1, 18_500)] {
        let folder = folder();
        let db = Db::open(&uncompacted(options()), &folder, &config(setting)).unwrap();
        flush_tables(&db, 8, 2000);
        db.set_memory_limit(Some((harmless * db.stats().total.memory_bytes as f64) as usize));
        assert_eq!(db.stats().warnings, [""; 0]);
        for bytes in [harmful, 512] {
            db.set_memory_limit(Some(bytes));
            let stats = db.stats();
            assert!(
                matches!(&stats.warnings[..], [one] if one.contains("at least doubled")),
                "{stats}"
            );
            assert_eq!(["warnings", "memory-limit"].map(|it| number(&db, it)), [1, bytes as u64]);
            assert!(number(&db, "shed-bytes") > 1000);
            let page = Stats::to_prometheus([("db", &stats)]);
            assert!(
                page.contains(&format!(
                    "skipstone_memory_limit_bytes{{database=\"db\"}} {bytes}\n"
                ))
            );
            assert!(
                page.contains(&format!("level=\"0\"}} {}\n", stats.total.shed_bytes)),
                "{page}"
            );
        }
        eventually(|| {
            log_of(folder.path()).contains("Skipstone: warning: the memory limit of 512 bytes")
        });
        db.set_memory_limit(None);
        eventually(|| {
            log_of(folder.path())
                .contains("Skipstone: warning cleared: the memory limit of 512 bytes")
        });
        assert!(log_of(folder.path()).contains("Skipstone: set skipstone.memory=unlimited"));
    }
}

#[test]
fn a_damaged_filter_warns_wherever_it_is_stored_and_backfill_ends_that() {
    let options = options_with(|table| table.set_bloom_filter(10.0, false));
    for place in ["bloom:20", "bloom:20+stock", "sidecar"] {
        let (folder, setting) =
            (folder(), config(if place == "sidecar" { "bloom:20+stock" } else { place }));
        if place == "sidecar" {
            flush_keys(&DB::open(&options, &folder).unwrap(), 0..1000);
            Backfill::new(&setting).run(&folder).unwrap();
            change_file(&sidecar_files(folder.path())[0], |file| file[10] ^= 1);
        } else {
            flush_keys(&Db::open(&options, &folder, &setting).unwrap(), 0..1000);
            damage_first_filter(folder.path());
        }
        let db = Db::open(&options, &folder, &setting).unwrap();
        check_keys(1000, gated(&db));
        assert!(
            number(&db, "warnings") > 0 && number(&db, "unusable-tables") == 1,
            "{place}: {}",
            db.stats()
        );
        assert!(
            log_of(folder.path())
                .contains("Skipstone: warning: column family \"default\" has tables")
        );
        Backfill::new(&setting).run(&folder).unwrap();
        eventually(|| number(&db, "warnings") + number(&db, "unusable-tables") == 0);
        wait_for_gate(&db, 1000);
        assert_gated(&db, 1000, gated(&db));
    }
}

#[test]
fn the_log_gets_the_setting_and_the_statistics_as_often_as_rocksdbs_own() {
    for period in [1, 0] {
        let (folder, mut options) = (folder(), options());
        options.set_stats_dump_period_sec(period);
        let db =
            Db::open(&options, &folder, &config("auto:10+audit:7+memory:1MiB;default=bloom:12"))
                .unwrap();
        assert!(
            log_of(folder.path())
                .contains("Skipstone: setting: auto:10+audit:7+memory:1048576;default=bloom:12\n")
        );
        flush_keys(&db, 0..1000);
        assert_gated(&db, 1000, gated(&db));
        let line =
            format!("Skipstone: statistics: gate on: rejected {},", gate_stats(&db).rejected);
        eventually(|| period == 0 || log_of(folder.path()).contains(&line));
        drop(db);
        assert_eq!(log_of(folder.path()).contains("Skipstone: statistics"), period > 0);
    }
}

#[test]
fn under_install_the_log_gets_the_setting_and_warnings_after_a_flush() {
    let (folder, mut options) = (folder(), options());
    install(&mut options, &config("bloom:10;missing=none")).unwrap();
    for _ in 0..2 {
        flush_keys(&DB::open(&options, &folder).unwrap(), 0..10);
        let log = log_of(folder.path());
        assert!(
            log.contains("Skipstone: setting: bloom:10;missing=none")
                && log.contains("warning: column family \"missing\"")
        );
    }
}

#[track_caller]
fn promtool(arguments: &[&str], input: &Path) {
    let mut command = Command::new("promtool");
    command
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(arguments)
        .stdin(fs::File::open(input).unwrap());
    let output = command.output().expect("./dev test installs it");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

#[test]
fn promtool_accepts_one_page_for_all_databases_and_passes_the_alert_rules() {
    let (folders, setting) =
        ([folder(), folder()], config("auto:10+ranges:16+memory:1MiB+backfill:1MiB"));
    let [first, second] =
        folders.each_ref().map(|folder| Db::open(&options(), folder, &setting).unwrap());
    [&first, &second].iter().for_each(|db| flush_keys(db, 0..100));
    let _reader = Db::open_for_read_only(&options(), &folders[0], false, &setting).unwrap();
    let all = |db: &Db| db.property_value("skipstone.all-metrics").unwrap().unwrap();
    let has = |page: &str, name: String| {
        page.contains(&format!("skipstone_warnings{{database=\"{name}\"}} 0"))
    };
    let ([one, two], page) =
        (folders.each_ref().map(|it| it.path().display().to_string()), all(&first));
    assert!(
        has(&page, format!("{one} (2)")) && has(&page, one) && has(&page, two.clone()),
        "{page}"
    );
    drop(second);
    assert!(!has(&all(&first), two));

    let file = folders[1].path().join("page");
    fs::write(&file, &page).unwrap();
    promtool(&["check", "metrics"], &file);
    promtool(&["test", "rules", "monitoring/alerts_test.yml"], &file);
    let words = include_str!("../../monitoring/alerts.yml")
        .split(|it: char| !it.is_alphanumeric() && it != '_');
    for metric in words.filter(|word| word.starts_with("skipstone_")) {
        assert!(page.contains(&format!("\n{metric}{{")), "no page has {metric}");
    }
}
