//! What `rocksdb::DB` has and a deref cannot give.

use rocksdb::{
    DB, Direction, ErrorKind, IteratorMode, MergeOperands, MultiThreaded, OptimisticTransactionDB,
    Options, SingleThreaded, TransactionDB,
};
use skipstone::{Backfill, Db, DbWithThreadMode, Error, OptimisticTransactionDb, TransactionDb};

use crate::fixture::*;

#[test]
fn column_families_are_opened_by_pairs_and_listed() {
    let folder = folder();
    flush_keys(&Db::open_default(&folder, &bloom()).unwrap(), 0..1000);
    let pairs = || [("one", options())];
    flush_family(
        &Db::open_cf_with_opts(&options(), &folder, pairs(), &bloom()).unwrap(),
        "one",
        1000,
    );
    assert_eq!(Db::list_cf(&options(), &folder).unwrap(), ["default", "one"]);
    let db =
        Db::open_cf_with_opts_for_read_only(&options(), &folder, pairs(), false, &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    assert_gated(&db, 1000, in_family(&db, "one"));
    assert!(db.put("key", "").is_err());
}

#[test]
fn either_thread_mode_can_be_asked_for() {
    let folders = [(); 4].map(|()| folder());
    let shared = DbWithThreadMode::<MultiThreaded>::open_default(&folders[0], &bloom()).unwrap();
    let mut own = DbWithThreadMode::<SingleThreaded>::open_default(&folders[1], &bloom()).unwrap();
    let hopeful: OptimisticTransactionDb<OptimisticTransactionDB<MultiThreaded>> =
        OptimisticTransactionDb::open_with_thread_mode(&options(), &folders[2], [], &bloom())
            .unwrap();
    let locks = Default::default();
    let locking: TransactionDb<TransactionDB<MultiThreaded>> =
        TransactionDb::open_with_thread_mode(&options(), &locks, &folders[3], [], &bloom())
            .unwrap();
    macro_rules! check {
        ($($db:ident),*) => {$(
            $db.create_cf("one", &options()).unwrap();
            let family = $db.cf_handle("one").unwrap();
            (0..1000).for_each(|index| $db.put_cf(&family, stored(index), "").unwrap());
            check_keys(1000, |key| $db.get_cf(&family, key).unwrap().is_some());
            assert!($db.stats().gate.unwrap().rejected > 900);
            assert_eq!($db.keys_may_exist_cf(&family, &[stored(1)]), [true]);
        )*};
    }
    check!(shared, own, hopeful, locking);
}

#[test]
fn destroying_removes_the_sidecars_and_nothing_of_the_users() {
    for keep in [None, Some("notes"), Some("skipstone/notes")] {
        let folder = folder();
        let path = folder.path().join("db");
        let db = DB::open(&options(), &path).unwrap();
        flush_keys(&db, 0..1000);
        Backfill::new(&bloom()).run(&path).unwrap();
        assert_eq!(Db::destroy(&options(), &path).unwrap_err().kind(), ErrorKind::IOError);
        assert_eq!(sidecar_files(&path).len(), 1);
        drop(db);
        let kept = keep.map(|name| path.join(name));
        kept.iter().for_each(|file| std::fs::write(file, "").unwrap());
        Db::destroy(&options(), &path).unwrap();
        assert_eq!(path.exists(), kept.is_some_and(|file| file.exists()));
        assert_eq!(path.exists(), keep.is_some());
        assert!(sidecar_files(&path).iter().all(|file| file.ends_with("notes")));
        Db::destroy(&options(), &path).unwrap();
    }
}

#[test]
fn corruption_shows_in_the_errors_kind_and_a_repair_leaves_filters() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..500);
    (500..1000).for_each(|index| db.put(stored(index), "value").unwrap());
    drop(db);
    std::fs::write(folder.path().join("CURRENT"), "torn").unwrap();
    assert_eq!(Db::open(&options(), &folder, &bloom()).unwrap_err().kind(), ErrorKind::Corruption);
    let theirs = DB::open(&options(), &folder).unwrap_err();
    let ours = Error::from(theirs.clone());
    assert_eq!((ours.kind(), ours.to_string()), (theirs.kind(), theirs.to_string()));
    assert_eq!(
        "bloom".parse::<skipstone::Config>().unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );

    Db::repair(&options(), &folder).unwrap();
    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
}

#[test]
fn saved_options_come_back_without_a_filter_policy_that_the_user_never_set() {
    let folder = folder();
    let rows = changed(options(), "prefix_extractor=fixed:4;write_buffer_size=1234567");
    let db =
        Db::open_cf_with_opts(&options(), &folder, [("rows", rows)], &config("bloom:30")).unwrap();
    db.put_cf(&db.cf_handle("rows").unwrap(), "a00:a", "").unwrap();
    flush_family(&db, "rows", 1000);
    drop(db);

    let db = Db::open_with_saved_options(&folder, &config("bloom:30")).unwrap();
    assert_gated(&db, 1000, in_family(&db, "rows"));
    let rows = db.cf_handle("rows").unwrap();
    assert!(!db.prefix_may_exist_cf(&rows, "d05:"));
    assert_eq!(
        db.iterator_cf(&rows, IteratorMode::From(b"d05:", Direction::Forward)).count(),
        1000
    );
    assert!(matches!(
        Db::open_with_saved_options("no/such", &bloom()),
        Err(Error::Unreadable { .. })
    ));
}

/// Opened with no merge operator, RocksDB could drop the log from its first merge on.
#[test]
fn saved_options_that_name_the_applications_code_must_be_completed() {
    let merging = |options: &mut Options| {
        let last =
            |_: &[u8], _: Option<&[u8]>, new: &MergeOperands| new.iter().last().map(Vec::from);
        options.set_merge_operator_associative("last", last);
    };
    let (folder, mut options) =
        (folder(), options_with(|table| table.set_bloom_filter(10.0, false)));
    drop(DB::open(&options, &folder).unwrap());
    drop(Db::open_with_saved_options(&folder, &bloom()).unwrap());
    merging(&mut options);
    Db::open(&options, &folder, &bloom()).unwrap().merge("key", "value").unwrap();
    let refusal = Db::open_with_saved_options(&folder, &bloom()).unwrap_err().to_string();
    assert!(
        refusal.contains("last") && refusal.contains(folder.path().to_str().unwrap()),
        "{refusal}"
    );

    let (options, mut families) = Db::saved_options(&folder).unwrap();
    merging(&mut families[0].1);
    let db = Db::open_cf_with_opts(&options, &folder, families, &bloom()).unwrap();
    assert_eq!(db.get("key").unwrap().unwrap(), b"value");
}

#[test]
fn tables_that_have_leveldbs_names_are_gated() {
    for open_files in [-1, 20] {
        let (folder, mut options) = (folder(), uncompacted(options()));
        options.set_max_open_files(open_files);
        flush_tables(&Db::open(&options, &folder, &bloom()).unwrap(), 30, 100);
        for table in table_files(folder.path()) {
            std::fs::rename(&table, table.with_extension("ldb")).unwrap();
        }
        let db = Db::open(&options, &folder, &bloom()).unwrap();
        assert_gated(&db, 3000, gated(&db));
        assert_eq!((db.stats().total.tables, db.stats().warnings.len()), (30, 0));
    }
}
