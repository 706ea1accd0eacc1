//! Extra blocks go wherever their table goes, and stock RocksDB ignores them.

use std::process::Command;

use rocksdb::backup::{BackupEngine, BackupEngineOptions, RestoreOptions};
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{Env, IngestExternalFileOptions};
use skipstone::install;

use super::*;

/// Three tables that overlap.
fn filled(options: &Options, path: impl AsRef<Path>) -> Db {
    let db = Db::open(options, path, &both()).unwrap();
    (0..3).for_each(|table| flush_keys(&db, (table..KEYS).step_by(3)));
    db
}

#[test]
fn flush_and_compaction_write_them() {
    let folder = folder();
    let db = filled(&weak_stock(), &folder);
    assert_served_from_tables(&db, folder.path());
    db.compact_range::<&str, &str>(None, None);
    assert_eq!(db.live_files().unwrap().len(), 1);
    assert_served_from_tables(&db, folder.path());
    drop(db);
    assert_served_from_tables(&Db::open(&weak_stock(), &folder, &both()).unwrap(), folder.path());
}

#[test]
fn an_ingested_table_has_them() {
    let mut writing = weak_stock();
    install(&mut writing, &both()).unwrap();
    for move_files in [false, true] {
        let (folder, scratch) = (folder(), folder());
        let file = scratch.path().join("in.sst");
        write_table(&writing, &file, 0..KEYS);
        let db = Db::open(&weak_stock(), &folder, &both()).unwrap();
        let mut how = IngestExternalFileOptions::default();
        how.set_move_files(move_files);
        db.ingest_external_file_opts(&how, vec![&file]).unwrap();
        assert_served_from_tables(&db, folder.path());
        assert!(!scratch.path().join("skipstone").exists());
    }
}

#[test]
fn a_restored_backup_reads_as_few_blocks_as_its_original() {
    let [original, backups, restored] = [folder(), folder(), folder()];
    let db = filled(&weak_stock(), &original);
    let place = BackupEngineOptions::new(&backups).unwrap();
    let mut engine = BackupEngine::open(&place, &Env::new().unwrap()).unwrap();
    engine.create_new_backup(&*db).unwrap();
    engine.verify_backup(1).unwrap();
    engine.restore_from_latest_backup(&restored, &restored, &RestoreOptions::default()).unwrap();
    drop(db);

    // Both are opened afresh, because a database remembers the false positives that it has met.
    let open = |path| Db::open(&weak_stock(), path, &both()).unwrap();
    let copy = open(&restored);
    assert_eq!(wasted_blocks(&copy), wasted_blocks(&open(&original)));
    assert_served_from_tables(&copy, restored.path());
}

#[test]
fn a_checkpoint_has_them_and_rocksdb_destroys_it_whole() {
    let (original, copies) = (folder(), folder());
    let (db, path) = (filled(&weak_stock(), &original), copies.path().join("copy"));
    for _ in 0..2 {
        Checkpoint::new(&db).unwrap().create_checkpoint(&path).unwrap();
        let copy = Db::open(&weak_stock(), &path, &both()).unwrap();
        assert_served_from_tables(&copy, &path);
        copy.compact_range::<&str, &str>(None, None);
        drop(copy);
        DB::destroy(&weak_stock(), &path).unwrap();
        assert!(!path.exists());
    }
}

#[test]
fn stock_rocksdb_has_the_reads_and_the_memory_of_its_own_tables() {
    let stock = uncompacted(options_with(|table| table.set_bloom_filter(10.0, false)));
    let (ours, theirs) = (folder(), folder());
    drop(filled(&stock, &ours));
    let db = DB::open(&stock, &theirs).unwrap();
    (0..3).for_each(|table| flush_keys(&db, (table..KEYS).step_by(3)));
    drop(db);

    let [(our_reads, our_memory), (their_reads, their_memory)] = [&ours, &theirs].map(|path| {
        let db = DB::open(&stock, path).unwrap();
        let memory = || db.property_int_value("rocksdb.estimate-table-readers-mem");
        (wasted_blocks(&db), memory().unwrap().unwrap())
    });
    assert_eq!(our_reads, their_reads);
    // Each table's reader holds one more property. The extra blocks have 6,000 bytes a table.
    assert!(our_memory < their_memory + 3 * 200, "{our_memory} against {their_memory}");
}

#[test]
#[cfg(not(rocksdb_before_11_8))]
fn stock_rocksdb_verifies_the_tables_checksums() {
    use std::ffi::{c_char, c_void};

    use rocksdb::AsColumnFamilyRef;

    unsafe extern "C" {
        fn rocksdb_verify_checksum(db: *mut c_void, error: &mut *mut c_char);
    }
    let folder = folder();
    drop(filled(&weak_stock(), &folder));
    let passes = || {
        let db = DB::open_cf(&weak_stock(), &folder, ["default"]).unwrap();
        let (family, mut error) = (db.cf_handle("default").unwrap(), std::ptr::null_mut());
        // SAFETY: the C API's handle starts with RocksDB's, whose third word points to the database. The
        // function reads only the first word of its argument, which must be that pointer.
        unsafe {
            let database = family.inner().cast::<*mut usize>().read().add(2);
            rocksdb_verify_checksum(database.cast(), &mut error);
        }
        error.is_null()
    };
    assert!(passes());
    change_file(&table_files(folder.path())[0], |table| table[10_000] ^= 1);
    assert!(!passes(), "damage to a data block went unseen");
}

#[test]
fn debians_tools_read_and_verify_the_tables() {
    let (folder, format) = (folder(), "block_based_table_factory={format_version=5}");
    let options = changed(weak_stock(), format);
    let db = filled(&options, &folder);
    assert_served_from_tables(&db, folder.path());
    drop(db);
    let run = |tool: &str, place: &str, arguments: &str| {
        let mut command = Command::new(tool);
        command.arg(format!("--{place}={}", folder.path().display())).args(arguments.split(' '));
        let output = command.output().expect("./dev test installs rocksdb-tools");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && errors.is_empty(), "{tool} {arguments}: {errors}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let dump = |arguments| run("sst_dump", "file", arguments);
    assert_eq!(dump("--command=verify").matches("The file is ok").count(), 3);
    assert_eq!(dump("--command=scan --verify_checksum").matches("=> value").count(), KEYS as usize);
    assert_eq!(dump("--show_properties").matches("skipstone.extra.blocks").count(), 3);
    let ldb = |command| run("ldb", "db", &format!("--ignore_unknown_options {command}"));
    assert_eq!(ldb("scan").lines().count(), KEYS as usize);
    assert_eq!(ldb("get key00000778"), "value\n");
    assert_eq!(ldb("checkconsistency"), "OK\n");
}

#[test]
fn the_golden_database_has_them_used() {
    let golden = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1-extra-blocks"));
    let db = Db::open_for_read_only(&weak_stock(), golden, false, &both()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    assert_filtered(1000, scanning_forward(&db));
    let stats = db.stats();
    assert!(stats.tables().all(|table| matches!(table.kind, Some(FilterKind::Skipstone(_)))));
    assert!(stats.warnings.is_empty() && sidecar_files(golden).is_empty(), "{stats}");
}
