//! Databases as operators have them: backups, copies, many at once, and with the application's own objects.

use std::fs;
use std::process::Command;

use rocksdb::backup::{BackupEngine, BackupEngineOptions};
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{DB, DBPath, Env, Options};
use serde_json::Value;

use crate::{Shell, column, text};

fn options(changes: &str) -> Options {
    let mut options = Options::default();
    options.create_if_missing(true);
    let bloom = "block_based_table_factory={filter_policy=bloomfilter:10}";
    skipstone_adapter::binding::saved_options::change(&mut options, &format!("{bloom};{changes}"))
        .unwrap();
    options
}

fn filled(shell: &Shell, name: &str, options: &Options) -> DB {
    let db = DB::open(options, shell.path(name)).unwrap();
    let keys = fs::read_to_string(shell.path("stored.txt")).unwrap();
    keys.lines().for_each(|key| db.put(key, "value").unwrap());
    db.flush().unwrap();
    db
}

#[test]
fn backups_and_checkpoints_are_read_in_place() {
    let shell = Shell::new();
    let db = filled(&shell, "db", &options(""));
    let backups = BackupEngineOptions::new(shell.path("backups")).unwrap();
    let mut engine = BackupEngine::open(&backups, &Env::new().unwrap()).unwrap();
    engine.create_new_backup(&db).unwrap();
    db.put("later", "").unwrap();
    engine.create_new_backup_flush(&db, true).unwrap();
    Checkpoint::new(&db).unwrap().create_checkpoint(shell.path("checkpoint")).unwrap();
    drop(db);
    fs::remove_dir_all(shell.path("db")).unwrap();

    let rows = shell.json("inspect backups --check")["databases"].take();
    assert_eq!(column(&rows, "/path"), ["backups/private/1", "backups/private/2"]);
    assert_eq!(column(&rows, "/column_families/0/entries"), [5000, 5001]);
    for path in ["backups/private/2", "checkpoint"] {
        shell.run(&format!("inspect {path} --check"));
        assert_eq!(shell.json(&format!("verify {path} --deep"))["keys_probed"], 5001);
        assert_eq!(shell.json(&format!("probe {path} --keys stored.txt"))["maybe"], 5000);
    }
    assert_eq!(shell.run("advise .").lines().count(), 4);
}

#[test]
fn tables_in_other_folders_are_found() {
    let (shell, mut options) = (Shell::new(), options(""));
    let folders = ["fast", "slow"].map(|name| DBPath::new(shell.path(name), 1 << 30).unwrap());
    options.set_db_paths(&folders);
    drop(filled(&shell, "db", &options));
    assert_eq!(shell.json("verify db --deep")["keys_probed"], 5000);

    fs::rename(shell.path("fast"), shell.path("moved")).unwrap();
    let report = shell.damage_report("inspect db");
    assert!(report["findings"][0]["remedy"].as_str().unwrap().contains("--table-dir"));
    shell.run("inspect db --table-dir moved --check");
}

#[test]
fn a_database_that_cannot_be_read_hides_no_other_and_scripts_get_json_and_exit_codes() {
    let shell = Shell::new();
    fs::create_dir(shell.path("all")).unwrap();
    shell.run("load all/good stored.txt");
    shell.run("inspect all --check");
    shell.run("load all/weak stored.txt --filter bloom:2");
    shell.run("inspect all");
    let rows = text(&shell.exits(3, "inspect all --check").stdout);
    assert!(rows.lines().count() == 3 && rows.ends_with("weak-filter\n"), "{rows}");

    shell.write("all/good/CURRENT", "MANIFEST-999999\n");
    let json = |line| serde_json::from_slice::<Value>(&shell.exits(2, line).stdout).unwrap();
    let rows = json("inspect all --check --json")["databases"].take();
    assert!(rows[0]["error"].as_str().unwrap().contains("MANIFEST-999999"));
    assert_eq!(rows[1]["findings"][0]["id"], "weak-filter");
    for line in ["inspect missing --json", "get missing key --json", "inspect --wrong --json"] {
        assert!(json(line)["error"].is_string(), "{line}");
    }
}

#[test]
fn keys_are_listed_without_the_applications_merge_operator_or_comparator() {
    for backwards in [false, true] {
        let (shell, mut options) = (Shell::new(), options(""));
        options.set_merge_operator_associative("ours", |_, _, _| Some(Vec::new()));
        if backwards {
            options.set_comparator("backwards", Box::new(|a, b| b.cmp(a)));
        }
        let db = filled(&shell, "db", &options);
        db.merge("merged", "1").and_then(|()| db.delete("key00002")).unwrap();
        db.flush().unwrap();
        db.merge("merged", "2").and_then(|()| db.merge("unflushed", "3")).unwrap();
        drop(db);
        let listed = shell.run("keys unique db");
        let has = |key| listed.lines().any(|line| line == key);
        assert_eq!(listed.lines().count(), 5001);
        assert!(has("merged") && has("unflushed") && !has("key00002"));
    }
}

#[test]
fn a_list_is_never_cut_short_at_a_write_that_cannot_be_replayed() {
    let (shell, mut options) = (Shell::new(), options(""));
    options.set_merge_operator_associative("ours", |_, _, _| Some(Vec::new()));
    let db = filled(&shell, "bare", &options);
    db.merge("merged", "").and_then(|()| db.put("later", "")).unwrap();
    drop(db);
    let is_options = |path: &std::path::Path| path.to_string_lossy().contains("OPTIONS-");
    for (path, _) in shell.contents("bare").iter().filter(|(path, _)| is_options(path)) {
        fs::remove_file(path).unwrap();
    }
    assert_eq!(shell.run("keys unique bare").lines().count(), 5002);

    options.set_comparator("backwards", Box::new(|a, b| b.cmp(a)));
    let families = [("default", options.clone())];
    let db = DB::open_cf_with_opts(&options, shell.path("db"), families).unwrap();
    db.delete_range_cf(&db.cf_handle("default").unwrap(), "z", "y").unwrap();
    db.put("later", "").unwrap();
    shell.refuses("keys unique db", &["db"]);
}

#[test]
fn a_copy_whose_log_folder_is_gone_still_answers() {
    let (shell, mut options) = (Shell::new(), options(""));
    options.set_wal_dir(shell.path("logs"));
    drop(filled(&shell, "db", &options));
    fs::remove_dir_all(shell.path("logs")).unwrap();
    assert_eq!(shell.json("get db --keys stored.txt")["found"], 5000);
    for line in ["get db key", "keys unique db"] {
        assert!(text(&shell.exits(0, line).stderr).contains("only flushed keys"));
    }
}

#[test]
fn spaces_stay_part_of_a_key_with_one_warning() {
    let shell = Shell::new();
    shell.write("padded.txt", "a\nb \n c\n  \n");
    for line in ["load db padded.txt", "build padded.txt -o filter", "keys unique padded.txt"] {
        let warnings = text(&shell.exits(0, line).stderr);
        assert_eq!(warnings.matches("padded.txt: line 2 has a key").count(), 1, "{warnings}");
        assert_eq!(warnings.matches("space;").count(), 1, "{warnings}");
    }
    assert_eq!(shell.run("keys unique padded.txt").len(), "a\nb \n c\n  \n".len());
}

#[test]
fn every_command_works_with_more_tables_than_open_files() {
    let shell = Shell::new();
    let db = DB::open(&options(""), shell.path("db")).unwrap();
    for index in 0..300 {
        db.put(format!("key{:05}", 2 * index), "").and_then(|()| db.flush()).unwrap();
    }
    db.wait_for_compact(&Default::default()).unwrap();
    drop(db);
    assert_eq!(shell.tables("db").len(), 300);
    let limited = |line: &str| {
        let mut command = Command::new("bash");
        command.args(["-c", "ulimit -n 256 && exec \"$@\"", "-", env!("CARGO_BIN_EXE_skipstone")]);
        let output = command.args(line.split(' ')).current_dir(&shell.0).output().unwrap();
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        text(&output.stdout)
    };
    for line in ["inspect db", "advise db", "verify db --deep", "probe db --keys stored.txt"] {
        limited(line);
    }
    assert_eq!(limited("keys unique db").lines().count(), 300);
    limited("backfill db --filter bloom:16");
    let found = serde_json::from_str::<Value>(&limited("get db --keys stored.txt --json")).unwrap();
    assert_eq!(found["found"], 300);
    limited("load db absent.txt");
}
