//! A sound database is never called damaged, and every command handles what RocksDB itself opens.

use std::fs;

use rocksdb::{CuckooTableOptions, DB, Options, PlainTableFactoryOptions, SliceTransform};
use skipstone_adapter::binding::saved_options;

use crate::{Shell, column, text};

fn put_and_flush(db: &DB, name: &str) {
    let family = db.cf_handle(name).unwrap();
    ["key00000", "key00002", "key00004"]
        .iter()
        .for_each(|key| db.put_cf(&family, key, "value").unwrap());
    db.flush_cf(&family).unwrap();
}

#[test]
fn plain_and_cuckoo_tables_are_passed_over_with_a_note_and_their_keys_can_be_read() {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_allow_mmap_reads(true);
    let (mut plain, mut cuckoo) = (options.clone(), options.clone());
    plain.set_prefix_extractor(SliceTransform::create_fixed_prefix(3));
    plain.set_plain_table_factory(&PlainTableFactoryOptions {
        user_key_length: 0,
        bloom_bits_per_key: 10,
        hash_table_ratio: 0.75,
        index_sparseness: 16,
        huge_page_tlb_size: 0,
        encoding_type: rocksdb::KeyEncodingType::Plain,
        full_scan_mode: false,
        store_index_in_file: false,
    });
    cuckoo.set_cuckoo_table_factory(&CuckooTableOptions::default());
    for (other, format) in [(plain, "plain table format"), (cuckoo, "cuckoo table format")] {
        for (odd, usual) in [("default", "usual"), ("odd", "default")] {
            let shell = Shell::new();
            let families = [(odd, other.clone()), (usual, options.clone())];
            let db = DB::open_cf_with_opts(&options, shell.path("db"), families).unwrap();
            [odd, usual].iter().for_each(|name| put_and_flush(&db, name));
            drop(db);
            for command in [
                "inspect db",
                "verify db --deep",
                "advise db",
                "backfill db",
                "bench db --seconds 0.1",
            ] {
                let printed = shell.run(command);
                assert!(
                    printed.contains(format) && !printed.contains("backup"),
                    "{command}: {printed}"
                );
            }
            shell.refuses(&format!("verify db --cf {odd}"), &[format]);
            shell.refuses(&format!("inspect {}", shell.tables("db")[0].display()), &[format]);
            assert_eq!(shell.json(&format!("probe db --cf {odd} key00002"))["maybe"], 1);
            for family in [odd, usual] {
                assert_eq!(
                    shell.json(&format!("get db --cf {family} key00002 key00003"))["found"],
                    1
                );
                assert_eq!(
                    shell.run(&format!("keys unique db --cf {family}")),
                    "key00000\nkey00002\nkey00004\n"
                );
            }
            shell.run(&format!("load db stored.txt --cf {usual}"));
        }
    }
}

#[test]
fn tables_that_have_leveldbs_names_are_read_by_every_command() {
    let shell = Shell::new();
    shell.run("load db stored.txt --filter none");
    let table = &shell.tables("db")[0];
    fs::rename(table, table.with_extension("ldb")).unwrap();
    assert_eq!(shell.json("backfill db")["built"], 1);
    assert_eq!(column(&shell.json("inspect db --check")["tables"], "/filter/source"), ["sidecar"]);
    assert_eq!(shell.json("verify db --deep")["keys_probed"], 5000);
    assert!(shell.json("get db --keys absent.txt")["rejected_by_gate"].as_u64() > Some(4900));
    assert_eq!(shell.run("keys unique db").lines().count(), 5000);
    shell.run("bench db --seconds 0.1");
}

#[test]
fn the_tables_of_leveldb_pebble_and_a_later_rocksdb_are_named() {
    let block_based = 0x88e2_41b7_85f4_cff7_u64;
    for (version, magic, name) in [
        (0u32, 0xdb47_7524_8b80_fb57, "LevelDB"),
        (5, 0xb3aa_9ff0_b3aa_9ff0, "Pebble"),
        (11, block_based, "format_version 11"),
    ] {
        let shell = Shell::new();
        shell.run("load db stored.txt");
        let table = &shell.tables("db")[0];
        let bytes = fs::read(table).unwrap();
        fs::write(
            table,
            [&bytes[..bytes.len() - 12], &version.to_le_bytes(), &magic.to_le_bytes()].concat(),
        )
        .unwrap();
        for command in
            ["inspect db", "verify db", "advise db", "bench db", "get db key", "keys unique db"]
        {
            shell.refuses(command, &["db", name]);
        }
    }
    for (file, contents) in [
        ("marker.manifest.000001.MANIFEST-000001", ""),
        ("OPTIONS-000003", "[Version]\n  pebble_version=0.1\n"),
    ] {
        let shell = Shell::new();
        fs::create_dir(shell.path("db")).unwrap();
        shell.write(&format!("db/{file}"), contents);
        for command in [
            "inspect db",
            "verify db",
            "advise db",
            "backfill db",
            "bench db",
            "get db key",
            "keys unique db",
        ] {
            shell.refuses(command, &["db", "a Pebble database"]);
        }
    }
}

#[test]
fn a_log_of_write_prepared_transactions_gives_what_has_committed() {
    for (unprepared, prepares) in [(false, true), (true, true), (false, false), (true, false)] {
        let shell = Shell::new();
        skipstone_bench_peer::write_transactions(&shell.path("db"), unprepared, prepares);
        let before = shell.contents("db");
        assert_eq!(shell.run("keys unique db"), "a\nb\nc\nflushed\n");
        let got = shell.json("get db a c flushed uncommitted");
        let values =
            Vec::from_iter(column(&got["results"], "/value").into_iter().map(|it| it.as_str()));
        assert_eq!(values, [Some("first"), Some("second"), Some("old"), None]);
        shell.run("bench db --seconds 0.1");
        assert!(shell.contents("db") == before);
    }
}

#[test]
fn every_command_handles_each_of_rocksdbs_own_comparators() {
    for comparator in [
        "rocksdb.ReverseBytewiseComparator",
        "leveldb.BytewiseComparator.u64ts",
        "rocksdb.ReverseBytewiseComparator.u64ts",
    ] {
        let (shell, mut options) = (Shell::new(), Options::default());
        saved_options::change(
            &mut options,
            &format!("create_if_missing=true;comparator={comparator}"),
        )
        .unwrap();
        let db = DB::open(&options, shell.path("db")).unwrap();
        let stamped = comparator.ends_with("u64ts");
        let put = |key: &str| {
            if stamped {
                db.put_with_ts(key, 7u64.to_le_bytes(), "value")
            } else {
                db.put(key, "value")
            }
        };
        ["key00000", "key00004"].iter().for_each(|key| put(key).unwrap());
        db.flush().unwrap();
        put("key00002").unwrap();
        drop(db);
        assert_eq!(shell.run("keys unique db"), "key00000\nkey00002\nkey00004\n", "{comparator}");
        assert_eq!(shell.json("get db key00000 key00001 key00002")["found"], 2);
        assert_eq!(shell.json("backfill db")["built"], 1);
        assert_eq!(shell.json("probe db key00000 key00004 key00009")["maybe"], 2);
        assert_eq!(shell.json("verify db --deep")["keys_probed"], 2);
        shell.run("advise db --absent absent.txt");
        let raced = shell.exits(if stamped { 2 } else { 0 }, "bench db --seconds 0.1");
        assert_eq!(text(&raced.stderr).contains("timestamps"), stamped);
    }
}

#[test]
fn a_copy_is_read_of_a_database_that_tracks_its_logs_and_has_blob_files() {
    let (shell, mut options) = (Shell::new(), Options::default());
    let changes =
        "create_if_missing=true;track_and_verify_wals_in_manifest=true;enable_blob_files=true";
    saved_options::change(&mut options, changes).unwrap();
    options.create_missing_column_families(true);
    options.set_db_paths(&[rocksdb::DBPath::new(shell.path("tables"), 1 << 30).unwrap()]);
    let db = DB::open_cf_with_opts(
        &options,
        shell.path("db"),
        [("default", options.clone()), ("idle", options.clone())],
    )
    .unwrap();
    // The other column family's write keeps the first log alive once it is closed and synced.
    db.put_cf(&db.cf_handle("idle").unwrap(), "key", "logged").unwrap();
    put_and_flush(&db, "default");
    db.flush_wal(true).unwrap();
    drop(db);
    assert_eq!(shell.json("get db key00002")["results"][0]["value"], "value");
    assert_eq!(shell.json("get db --cf idle key")["results"][0]["value"], "logged");
    shell.run("bench db --seconds 0.1");
}
