//! Where the benefit is lost the user is told, for as long as it is.

use std::path::Path;
use std::process::Command;

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{DB, Options};
use skipstone::{Backfill, Db, Stats, install};

use crate::fixture::*;

#[track_caller]
fn assert_warns(stats: &Stats, words: &str) {
    assert!(stats.warnings.len() == 1 && stats.warnings[0].contains(words), "{:?}", stats.warnings);
}

/// Runs the command that ends the database's warning, as a shell would, and waits for the warning to go.
#[track_caller]
fn run_the_warnings_command(db: &Db) {
    let warning = db.stats().warnings.remove(0);
    let (_, arguments) = warning.split_once("run: skipstone ").expect(&warning);
    let script = format!("\"$0\" {arguments}");
    let output = Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_skipstone")]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    eventually(|| db.stats().warnings.is_empty());
    // A flush makes the gate catch up.
    db.flush().unwrap();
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
    type Open = fn(&Options, &Path, &Path) -> DB;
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
    run_the_warnings_command(&db);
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

#[test]
fn a_copy_that_lacks_its_sidecars_is_told_the_command_that_builds_them() {
    let weak = options_with(|table| table.set_bloom_filter(2.0, false));
    let cases = [
        (options(), "auto:10", "tables without the filter"),
        (weak, "auto:10+stock+memory:1MiB+audit:100", "tables without the filter"),
        (options(), "none;default=compact:12", "tables without the filter"),
        (options(), "none+ranges:16", "tables with no range filter"),
    ];
    for (options, setting, words) in cases {
        let (original, copies) = (folder(), folder());
        flush_keys(&DB::open(&options, &original).unwrap(), 0..1000);
        Backfill::new(&config(setting)).run(&original).unwrap();
        let db = Db::open(&options, &original, &config(setting)).unwrap();
        assert_eq!(db.stats().warnings, [""; 0]);
        // The command must quote this name.
        let path = copies.path().join("Anna's copy");
        Checkpoint::new(&db).unwrap().create_checkpoint(&path).unwrap();

        let copy = Db::open(&options, &path, &config(setting)).unwrap();
        assert_warns(&copy.stats(), words);
        run_the_warnings_command(&copy);
        if setting.contains("ranges") {
            assert_filtered(1000, scanning_forward(&copy));
        } else {
            assert_gated(&copy, 1000, gated(&copy));
        }
    }
}

#[test]
fn an_unusable_sidecar_is_told_of_where_backfill_would_replace_it() {
    let folder = folder();
    flush_keys(&DB::open(&options(), &folder).unwrap(), 0..1000);
    Backfill::new(&bloom()).run(&folder).unwrap();
    change_file(&sidecar_files(folder.path())[0], |sidecar| sidecar[0] ^= 1);

    // Backfill builds nothing for this setting, so there is no command to give.
    let stats = Db::open(&options(), &folder, &config("none")).unwrap().stats();
    assert!(stats.warnings.is_empty(), "{stats}");
    assert!(stats.tables().all(|table| table.sidecar_problem.is_some()));

    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    assert!(db.stats().warnings.iter().any(|it| it.contains("whose sidecar cannot be used")));
    run_the_warnings_command(&db);
    assert_gated(&db, 1000, gated(&db));
}
