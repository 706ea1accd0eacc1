//! Where sidecars are written, who owns them, and when they are removed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::sync::mpsc;

use rocksdb::{CompactionDecision, DB, Env, Options, TransactionDBOptions};
use skipstone::{Backfill, Db, OptimisticTransactionDb, TransactionDb};

use crate::fixture::*;

const KEYS: u32 = 2000;

/// Two tables that overlap, and have no filters.
fn write_bare_tables(options: &Options, path: impl AsRef<Path>) {
    let db = DB::open(options, path).unwrap();
    (0..2).for_each(|table| flush_keys(&db, (table..KEYS).step_by(2)));
}

fn backfill(path: impl AsRef<Path>) {
    let report = Backfill::new(&bloom()).run(path).unwrap();
    assert!(report.failed.is_empty() && !report.built.is_empty(), "{report:?}");
}

#[test]
fn cancelled_manual_compactions_leave_only_the_live_tables_sidecars() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    write_bare_tables(&options, &folder);
    let setting = config("bloom:10+stock+ranges:16");
    Backfill::new(&setting).run(&folder).unwrap();
    let live = sidecar_files(folder.path());
    // Each compaction has finished several small tables by the time that it is cancelled.
    options.set_target_file_size_base(4 << 10);
    for _ in 0..3 {
        let ((reached, has_reached), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        let mut options = options.clone();
        options.set_compaction_filter("pause", move |_, key: &[u8], _: &[u8]| {
            if key == stored(KEYS / 2).as_bytes() {
                reached.send(()).unwrap();
                resumed.recv().unwrap()
            }
            CompactionDecision::Keep
        });
        let db = Db::open(&options, &folder, &setting).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| db.compact_range::<&str, &str>(None, None));
            has_reached.recv().unwrap();
            assert!(table_files(folder.path()).len() > 3);
            db.cancel_all_background_work(false);
            resume.send(()).unwrap();
        });
        assert_eq!(db.live_files().unwrap().len(), 2);
        assert_gated(&db, KEYS, gated(&db));
        drop(db);
        assert_eq!(sidecar_files(folder.path()), live);
    }
}

#[cfg(not(rocksdb_before_11))]
#[test]
fn sidecars_stay_while_deletions_are_disabled_and_then_go() {
    let (folder, options) = (folder(), uncompacted(options()));
    write_bare_tables(&options, &folder);
    backfill(&folder);
    let old = sidecar_files(folder.path());
    let db = Db::open(&options, &folder, &config("none")).unwrap();
    db.disable_file_deletions().unwrap();
    db.compact_range::<&str, &str>(None, None);
    backfill(&folder);
    eventually(|| db.stats().tables().all(|table| table.from_sidecar));
    let mut live = sidecar_files(folder.path());
    assert_eq!(live.len(), 3);
    live.retain(|file| !old.contains(file));

    db.enable_file_deletions().unwrap();
    eventually(|| sidecar_files(folder.path()) == live);
    db.flush().unwrap();
    assert_gated(&db, KEYS, gated(&db));
}

#[cfg(not(rocksdb_before_11))]
#[test]
fn the_sidecars_that_a_crash_left_go_at_the_next_open() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use crate::trial;

    let options = fifo(options(), 1 << 30);
    if let Some(path) = trial::job() {
        let db = Db::open(&options, path, &bloom()).unwrap();
        flush_keys(&db, KEYS..2 * KEYS);
        flush_keys(&db, 0..KEYS);
        // The first table leaves the MANIFEST, but its file and its sidecar stay.
        db.disable_file_deletions().unwrap();
        let size = db.live_files().unwrap()[0].size * 3 / 2;
        db.set_options(&[("compaction_options_fifo", &format!("{{max_table_files_size={size}}}"))])
            .unwrap();
        db.compact_range::<&str, &str>(None, None);
        println!("\nready");
        // The parent kills this process. If the parent fails first, its end closes the pipe.
        return std::io::stdin().lines().for_each(drop);
    }
    let folder = folder();
    let mut child = trial::child(&[], folder.path().to_str().unwrap());
    let mut child = child.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "ready"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(sidecar_files(folder.path()).len(), 2);

    let db = Db::open(&options, &folder, &bloom()).unwrap();
    eventually(|| sidecar_files(folder.path()).len() == 1);
    drop(db);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, KEYS, gated(&db));
    assert_eq!(Vec::from_iter(db.stats().tables().map(|table| table.from_sidecar)), [true]);
}

#[test]
fn a_live_table_keeps_its_sidecar_while_rocksdb_has_it_closed() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    flush_tables(&DB::open(&options, &folder).unwrap(), 40, 50);
    backfill(&folder);
    let live = sidecar_files(folder.path());
    let dead = live[0].with_file_name(format!("{:032x}.filter", 1));
    fs::copy(&live[0], &dead).unwrap();
    options.set_max_open_files(20);
    skipstone::install(&mut options, &bloom()).unwrap();
    let db = DB::open(&options, &folder).unwrap();
    // Reopening each table costs a few blocks too.
    assert!(check_keys(KEYS, plain(&db)) < u64::from(KEYS) / 3);
    eventually(|| !dead.exists());
    drop(db);
    assert_eq!(sidecar_files(folder.path()), live);
}

#[test]
fn sidecars_are_written_and_read_through_the_databases_env() {
    let (folder, mut options) = (folder(), fifo(options(), 1 << 30));
    options.set_env(&Env::mem_env().unwrap());
    flush_keys(&Db::open(&options, &folder, &bloom()).unwrap(), 0..KEYS);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, KEYS, gated(&db));
    assert!(db.stats().tables().all(|table| table.from_sidecar));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn new_sidecars_and_their_folder_take_the_databases_owner_and_mode() {
    let folder = folder();
    write_bare_tables(&uncompacted(options()), &folder);
    let tables = table_files(folder.path());
    let mut paths = tables.iter().map(AsRef::as_ref).chain([folder.path()]);
    if !paths.all(|path| chown(path, Some(4321), Some(8765)).is_ok()) {
        eprintln!("left out: the check of the owner, as only root can give a file away");
    }
    tables.iter().for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o660)).unwrap());
    fs::set_permissions(&folder, Permissions::from_mode(0o2770)).unwrap();
    Backfill::new(&config("bloom:10+ranges:16")).run(&folder).unwrap();

    let access = |path: &Path| path.metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    assert_eq!(access(&folder.path().join("skipstone")), access(folder.path()));
    let sidecars = Vec::from_iter(sidecar_files(folder.path()).iter().map(|file| access(file)));
    assert_eq!(sidecars, [access(&tables[0]); 4]);
    let db = Db::open_for_read_only(&options(), &folder, false, &bloom()).unwrap();
    assert_gated(&db, KEYS, gated(&db));
}

#[cfg(not(rocksdb_before_11_8))]
#[test]
fn backfill_finds_cf_paths_in_the_log_or_is_told_of_them() {
    for ran_with_gate in [true, false] {
        let (home, other) = (folder(), folder());
        let path = home.path().join("db");
        let mut options = uncompacted(options());
        options.set_cf_paths(&[rocksdb::DBPath::new(&other, u64::MAX).unwrap()]);
        let open = || {
            let families = [("default", options.clone())];
            Db::open_cf_with_opts(&options, &path, families, &config("none")).unwrap()
        };
        write_bare_tables(&options, &path);
        let mut backfill = Backfill::new(&bloom());
        if ran_with_gate {
            drop(open());
        } else {
            let failed = backfill.run(&path).unwrap().failed;
            assert!(failed.len() == 2 && failed[0].reason.contains("--table-dir"), "{failed:?}");
            backfill = backfill.table_dir(other.path());
        }
        assert_eq!(backfill.run(&path).unwrap().built.len(), 2);
        assert_eq!((sidecar_files(other.path()).len(), sidecar_files(&path).len()), (2, 0));
        let db = open();
        assert_gated(&db, KEYS, gated(&db));
        drop(db);
        Db::destroy(&options, &path).unwrap();
        // RocksDB leaves the tables in `cf_paths`, so their sidecars stay too.
        assert_eq!((path.exists(), sidecar_files(other.path()).len()), (false, 2));
    }
}

#[test]
fn a_background_backfill_keeps_the_prefixes_of_the_users_extractor() {
    let mut options = options_with(|table| table.set_bloom_filter(2.0, false));
    let row = rocksdb::SliceTransform::create("row", |key| &key[..11], Some(|key| key.len() >= 11));
    options.set_prefix_extractor(row);
    let folder = folder();
    let db = DB::open(&options, &folder).unwrap();
    (0..=KEYS).for_each(|index| db.put(format!("{}/name", stored(index)), "value").unwrap());
    db.flush().unwrap();
    drop(db);

    let db = Db::open(&options, &folder, &bloom().backfill(1 << 30)).unwrap();
    eventually(|| db.stats().backfill.unwrap().built == 1);
    assert!(db.stats().tables().all(|table| table.from_sidecar));
    assert_filtered(KEYS, |row| db.prefix_iterator(row).next().is_some());
}

#[test]
fn each_type_of_database_is_destroyed_with_its_sidecars() {
    type Destroy = fn(&Options, &Path) -> Result<(), skipstone::Error>;
    let destroyers: [Destroy; 3] = [
        |options, path| Db::destroy(options, path),
        |options, path| OptimisticTransactionDb::destroy(options, path),
        |options, path| TransactionDb::destroy(options, path),
    ];
    for destroy in destroyers {
        let (folder, options) = (folder(), uncompacted(options()));
        write_bare_tables(&options, &folder);
        backfill(&folder);
        let db = TransactionDb::open(&options, &TransactionDBOptions::default(), &folder, &bloom());
        let db = db.unwrap();
        assert!(destroy(&options, folder.path()).is_err(), "it is open");
        assert_eq!(sidecar_files(folder.path()).len(), 2);
        assert_filtered(KEYS, |key| db.get(key).unwrap().is_some());
        drop(db);
        destroy(&options, folder.path()).unwrap();
        assert!(!folder.path().exists());
    }
}
