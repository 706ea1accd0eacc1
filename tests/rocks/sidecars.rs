//! Using sidecars, and refusing those that are not the table's own.

use std::fs;
use std::path::Path;

use rocksdb::DB;
use rocksdb::checkpoint::Checkpoint;
use skipstone::{Backfill, Db, install};
use tempfile::TempDir;

use crate::fixture::*;

fn backfilled(tables: u32) -> TempDir {
    let folder = folder();
    flush_tables(&DB::open(&options(), &folder).unwrap(), tables, 50);
    Backfill::new(&bloom()).run(&folder).unwrap();
    folder
}

/// Checks every key, and returns the reasons why sidecars were ignored.
fn problems(path: &Path, keys: u32) -> Vec<String> {
    let db = Db::open_for_read_only(&options(), path, false, &bloom()).unwrap();
    check_keys(keys, gated(&db));
    let stats = db.stats();
    assert!(stats.tables().all(|table| table.from_sidecar == table.sidecar_problem.is_none()));
    stats.tables().filter_map(|table| table.sidecar_problem.clone()).collect()
}

#[test]
fn a_running_database_takes_up_sidecars_and_removes_those_of_dead_tables() {
    let (folder, mut options) = (folder(), uncompacted(options()));
    let filters = install(&mut options, &config("none")).unwrap();
    let db = DB::open(&options, &folder).unwrap();
    (0..2).for_each(|table| flush_keys(&db, (table..4000).step_by(2)));
    Backfill::new(&bloom()).run(&folder).unwrap();
    eventually(|| filters.stats().tables().all(|table| table.from_sidecar));
    assert_filtered(4000, plain(&db));

    db.compact_range::<&str, &str>(None, None);
    eventually(|| sidecar_files(folder.path()).is_empty());
    Backfill::new(&bloom()).run(&folder).unwrap();
    fs::remove_dir_all(folder.path().join("skipstone")).unwrap();
    check_keys(4000, plain(&db));
}

#[test]
fn every_flipped_bit_and_truncation_is_ignored_and_reported() {
    let folder = backfilled(1);
    let path = &sidecar_files(folder.path())[0];
    let good = fs::read(path).unwrap();
    assert!(problems(folder.path(), 50).is_empty());
    let flipped = (0..good.len()).map(|byte| {
        let mut bytes = good.clone();
        bytes[byte] ^= 1 << (byte % 8);
        bytes
    });
    let cut = (1..=good.len())
        .step_by(5)
        .flat_map(|cut| [good[cut..].to_vec(), good[..good.len() - cut].to_vec()]);
    for bytes in flipped.chain(cut) {
        fs::write(path, bytes).unwrap();
        assert_eq!(problems(folder.path(), 50).len(), 1);
    }
    assert_eq!(Backfill::new(&bloom()).run(&folder).unwrap().built.len(), 1);
    assert!(problems(folder.path(), 50).is_empty());
}

#[test]
fn a_sidecar_of_another_table_is_ignored_and_reported() {
    let (ours, theirs) = (backfilled(2), backfilled(1));
    let [first, second] = &sidecar_files(ours.path())[..] else { panic!() };
    let [one, two, foreign] =
        [first, second, &sidecar_files(theirs.path())[0]].map(|path| fs::read(path).unwrap());
    fs::write(first, &two).unwrap();
    fs::write(second, &foreign).unwrap();
    assert_eq!(problems(ours.path(), 100), ["it was made for another table"; 2]);

    fs::write(first, &one).unwrap();
    fs::write(second, [&one[..one.len() - 50], &two[two.len() - 50..]].concat()).unwrap();
    assert_eq!(problems(ours.path(), 100), ["its filter is not the one that its record names"]);
}

#[test]
fn a_checkpoint_that_diverges_shares_only_the_sidecars_of_shared_tables() {
    let (original, copies) = (backfilled(1), folder());
    let copy = copies.path().join("copy");
    let db = DB::open(&options(), &original).unwrap();
    Checkpoint::new(&db).unwrap().create_checkpoint(&copy).unwrap();
    assert!(sidecar_files(&copy).is_empty());
    drop(db);
    // The same steps give the two new tables the same number, size and entry count.
    flush_keys(&DB::open(&options(), &original).unwrap(), 100..150);
    flush_keys(&DB::open(&options(), &copy).unwrap(), 50..100);
    Backfill::new(&bloom()).run(&original).unwrap();
    fs::rename(original.path().join("skipstone"), copy.join("skipstone")).unwrap();

    let db = Db::open(&options(), &copy, &bloom()).unwrap();
    check_keys(100, gated(&db));
    assert_eq!(
        db.stats().tables().map(|table| table.from_sidecar).collect::<Vec<_>>(),
        [true, false]
    );
    let report = Backfill::new(&bloom()).run(&copy).unwrap();
    assert_eq!((report.built.len(), report.removed), (1, 1));
}
