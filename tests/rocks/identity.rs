//! A filter speaks only for the table that the MANIFEST names.

use std::fs;

use rocksdb::{DB, ErrorKind, Options};
use skipstone::Db;
use tempfile::TempDir;

use crate::fixture::*;

const TABLES: u32 = 40;

/// RocksDB then opens few tables before a lookup needs them, nor does it keep them open.
fn few_files() -> Options {
    let mut options = uncompacted(options());
    options.set_max_open_files(30);
    options.set_table_cache_num_shard_bits(0);
    options
}

fn database(key: fn(u32) -> String) -> TempDir {
    let folder = folder();
    let db = Db::open(&few_files(), &folder, &config("bloom:30")).unwrap();
    for table in 0..TABLES {
        (table * 50..table * 50 + 50).for_each(|index| db.put(key(index), "value").unwrap());
        db.flush().unwrap();
    }
    folder
}

#[test]
fn where_rocksdb_reports_a_wrong_or_broken_table_the_gate_does_not_say_absent() {
    let (ours, theirs) = (database(stored), database(absent));
    let (path, keys) = (&table_files(ours.path())[12], [stored(610), absent(610)]);
    let (right, foreign) =
        (fs::read(path).unwrap(), fs::read(&table_files(theirs.path())[12]).unwrap());
    // The index follows the filter.
    let mut broken_index = right.clone();
    broken_index[bloom_block(&right).end + 10] ^= 1;
    for wrong in [foreign, broken_index] {
        fs::write(path, wrong).unwrap();
        let stock = DB::open_for_read_only(&few_files(), &ours, false).unwrap();
        let db = Db::open_for_read_only(&few_files(), &ours, false, &bloom()).unwrap();
        for key in &keys {
            assert_eq!(stock.get(key).unwrap_err().kind(), ErrorKind::Corruption);
            assert_eq!(db.get(key).map_err(|error| error.kind()), Err(ErrorKind::Corruption));
        }
        assert_eq!(db.stats().total.unusable_tables, 1);

        fs::write(path, &right).unwrap();
        check_keys(TABLES * 50, gated(&db));
        eventually(|| db.keys_may_exist(&keys) == [true, false]);
        assert_eq!(db.stats().total.unusable_tables, 0);
    }
}

#[test]
fn a_table_that_rocksdb_reads_unchecked_leaves_no_filter_behind() {
    let (ours, theirs) = (database(stored), database(absent));
    let path = &table_files(ours.path())[12];
    let (right, foreign) =
        (fs::read(path).unwrap(), fs::read(&table_files(theirs.path())[12]).unwrap());
    assert_eq!(right.len(), foreign.len());
    fs::write(path, foreign).unwrap();
    let trusting = changed(few_files(), "verify_sst_unique_id_in_manifest=false");
    let db = Db::open_for_read_only(&trusting, &ours, false, &bloom()).unwrap();
    assert!(gated(&db)(&absent(610)));

    fs::write(path, right).unwrap();
    // Reading the other tables has RocksDB close that one.
    (13..TABLES).for_each(|table| assert!(gated(&db)(&stored(table * 50))));
    assert_gated(&db, TABLES * 50, gated(&db));
}
