//! `load`, `get` and `bench`, and the key files that they read.

use std::process::Stdio;

use serde_json::json;

use crate::{Shell, damage_filter, text};

#[test]
fn loaded_keys_are_found_and_absent_ones_skip_the_disk() {
    let shell = Shell::new();
    assert_eq!(shell.json("load db stored.txt --filter bloom:10")["keys"], 5000);
    let before = shell.contents("db");
    let stored = shell.json("get db --keys stored.txt");
    assert_eq!([&stored["lookups"], &stored["found"], &stored["data_blocks_read"]], [5000; 3]);
    let absent = shell.json("get db --keys absent.txt");
    assert_eq!(absent["found"], 0);
    assert!((10..100).contains(&absent["data_blocks_read"].as_u64().unwrap()), "{absent}");
    assert!(shell.contents("db") == before, "get changed the database");
}

#[test]
fn commands_take_a_setting_for_each_column_family_and_tell_of_a_name_that_matches_none() {
    let shell = Shell::new();
    let setting = "--filter none;utxo=bloom:16;typo=bloom:8";
    let loaded = shell.json(&format!("load db stored.txt --cf utxo {setting}"));
    assert!((10_000..10_200).contains(&loaded["filter_bytes"].as_u64().unwrap()), "{loaded}");
    assert_eq!(
        shell.json(&format!("load db stored.txt {setting}"))["filter_bytes"],
        loaded["filter_bytes"]
    );
    assert_eq!(shell.json("backfill db --filter none;default=bloom:8")["built"], 1);
    for command in ["load db stored.txt", "backfill db --cf utxo", "bench stored.txt"] {
        let complaints = text(&shell.exits(0, &format!("{command} {setting}")).stderr);
        assert!(complaints.contains("\"typo\" has a setting, but"), "{command}: {complaints}");
        assert_eq!(complaints.contains("\"utxo\""), command.starts_with("bench"), "{command}");
    }
    assert!(
        text(&shell.exits(2, "size 9 --filter bloom:9;a=none").stderr).contains("for a database")
    );
}

#[test]
fn a_key_file_gives_the_same_keys_however_it_was_saved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let files = [
        "a b\tone\nÉ\n".into(),
        "\u{feff}a b\tone\r\n\r\nÉ".into(),
        utf16("\u{feff}a b\tone\r\nÉ\r\n"),
    ];
    for file in files {
        let shell = Shell::new();
        shell.write("keys.txt", file);
        assert_eq!(shell.json("load db keys.txt")["keys"], 2);
        let results = json!([
            { "key": "0x612062", "value": "one" },
            { "key": "0xC389", "value": "" },
            { "key": "0x61", "value": null },
        ]);
        assert_eq!(shell.json("get db --hex 612062 0xc389 61")["results"], results);
    }
}

#[test]
fn bytes_that_are_not_text_pass_through_and_are_printed_escaped() {
    let shell = Shell::new();
    shell.write("keys.txt", b"\xff\x1b[2J\t\x07\n");
    shell.run("load db keys.txt --cf odd");
    assert!(shell.run("get db --cf odd --keys keys.txt --list").contains("\\xff\\x1b[2J\t\\x07"));
    shell.refuses("get db a --cf even", &["even", "odd"]);
}

#[test]
fn bad_input_is_refused_by_name_and_writes_nothing() {
    let shell = Shell::new();
    shell.write("hex.txt", "0x00\n\nxyz\n");
    shell.write("mac.txt", "a\rb\r");
    shell.refuses("load db hex.txt --hex", &["hex.txt", "line 3"]);
    shell.refuses("load db mac.txt", &["mac.txt", "CR"]);
    shell.refuses("load db missing.txt", &["missing.txt", "No such file"]);
    shell.refuses("load db stored.txt --rocksdb colour=red", &["colour"]);
    assert!(
        text(&shell.exits(2, "load db stored.txt --filter bloom:0").stderr).contains("bloom:10")
    );
    shell.refuses("get db a", &["db", "No such file"]);
    shell.refuses("get . a", &["not a RocksDB database"]);
    assert!(!shell.path("db").exists());
}

#[test]
fn a_damaged_filter_is_a_warning_and_hides_no_key() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    damage_filter(&shell.tables("db")[0]);
    let output = shell.exits(0, "get db --keys stored.txt --json");
    assert!(text(&output.stdout).contains("\"found\":5000"));
    assert!(text(&output.stderr).contains(".sst") && text(&output.stderr).contains("damaged"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    let mut command = shell.command("get db --keys stored.txt --list");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
}

#[test]
fn bench_shows_the_reads_that_each_filter_saves() {
    let report = Shell::new().json("bench stored.txt");
    let rows = report["rows"].as_array().unwrap();
    let blocks: Vec<_> = rows.iter().map(|row| row["data_blocks_read"].as_u64().unwrap()).collect();
    assert_eq!(blocks.len(), 4);
    assert!(blocks[0] > 4900 && blocks[1..].iter().all(|&read| read < blocks[0] / 30), "{report}");
    let [ribbon, ours] = [2, 3].map(|row| rows[row]["filter_bytes"].as_f64().unwrap());
    assert!((0.9..1.15).contains(&(ribbon / ours)), "{report}");
    assert!(rows.iter().all(|row| row["mixed_ns"].as_f64().unwrap() > 0.0), "{report}");
}

#[test]
fn load_creates_no_database_over_existing_files() {
    let shell = Shell::new();
    shell.exits(0, "load db stored.txt");
    for (file, _) in shell.contents("db") {
        if file.ends_with("CURRENT") || file.extension().is_some_and(|it| it == "log") {
            std::fs::remove_file(file).unwrap();
        }
    }
    let before = shell.contents("db");
    let refusal = text(&shell.exits(2, "load db absent.txt").stderr);
    assert!(refusal.contains("will not create a database in db"), "{refusal}");
    assert!(shell.contents("db") == before);

    std::fs::create_dir_all(shell.path("empty/lost+found")).unwrap();
    shell.exits(0, "load empty stored.txt");
}

#[test]
fn load_leaves_the_tables_that_a_torn_manifest_does_not_list() {
    let shell = Shell::new();
    shell.exits(0, "load db stored.txt");
    let is_manifest = |(file, _): &(std::path::PathBuf, _)| {
        text(file.as_os_str().as_encoded_bytes()).contains("MANIFEST")
    };
    let (manifest, bytes) = shell.contents("db").into_iter().find(is_manifest).unwrap();
    let table = bytes.windows(8).position(|window| window == b"key00000").unwrap();
    std::fs::write(manifest, &bytes[..table]).unwrap();
    let before = shell.contents("db");
    assert!(text(&shell.exits(2, "load db absent.txt").stderr).contains("would delete the tables"));
    assert!(shell.contents("db") == before);
}

/// The system's `ldb` has an older RocksDB.
#[test]
fn load_writes_to_a_database_of_an_older_rocksdb_only_when_told_to() {
    let shell = Shell::new();
    let ldb = |command: &str| {
        let database = format!("--db={}", shell.path("db").display());
        let output =
            std::process::Command::new("ldb").arg(database).args(command.split(' ')).output();
        text(&output.unwrap().stdout)
    };
    assert_eq!(ldb("put key value --create_if_missing"), "OK\n");
    let before = shell.contents("db");
    assert!(text(&shell.exits(2, "load db stored.txt").stderr).contains("--upgrade"));
    assert!(shell.contents("db") == before);
    assert_eq!(ldb("get key"), "value\n");
    assert_eq!(shell.json("load db stored.txt --upgrade")["keys"], 5000);
    assert_eq!(shell.json("get db key")["found"], 1);
}
