//! Column families that come and go, and those that filters cannot serve.
#![cfg_attr(feature = "multi-threaded-cf", expect(unused_mut, reason = "create_cf takes &self"))]

use std::sync::Arc;

use rocksdb::{CuckooTableOptions, Options};
use skipstone::{ColumnFamilyDescriptor, Db, install};

use crate::fixture::*;

/// `token` has one more reference for as long as anything keeps the options.
fn ordered_by_rust(token: &Arc<()>, compare: fn(&[u8], &[u8]) -> std::cmp::Ordering) -> Options {
    let (mut options, token) = (options(), token.clone());
    options.set_comparator("own", Box::new(move |a, b| (compare(a, b), &token).0));
    options
}

#[test]
#[cfg_attr(rocksdb_before_11, ignore = "rocksdb 0.24 never frees a comparator's closure")]
fn a_dropped_column_family_leaves_neither_its_options_nor_its_metrics() {
    for vouched in [true, false] {
        let (folder, token) = (folder(), Arc::new(()));
        let mut db =
            Db::open(&options(), &folder, &bloom().assume_bytewise_equality(vouched)).unwrap();
        for round in 0..5 {
            let name = format!("round {round}");
            db.create_cf(&name, &ordered_by_rust(&token, <[u8]>::cmp)).unwrap();
            assert_eq!(Arc::strong_count(&token), 2);
            {
                let family = db.cf_handle(&name).unwrap();
                (0..100).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
                db.flush_cf(&family).unwrap();
                check_keys(100, |key| db.get_cf(&family, key).unwrap().is_some());
            }
            assert_eq!(db.stats().total.reads_skipped > 80, vouched);
            db.drop_cf(&name).unwrap();
            eventually(|| Arc::strong_count(&token) == 1);
            let stats = db.stats();
            assert!(stats.column_families.is_empty() && stats.warnings.is_empty(), "{stats}");
        }
    }
}

/// Such a database gets no listener, so nothing reports its flushes or the end of a handle.
#[test]
fn a_database_that_opens_with_many_column_families_is_gated_and_frees_those_it_drops() {
    let (folder, mut options) = (folder(), options());
    options.set_write_buffer_size(64 << 10);
    let names = (0..100).map(|it| ColumnFamilyDescriptor::new(it.to_string(), options.clone()));
    let mut db = Db::open_cf_descriptors(&options, &folder, names, &bloom()).unwrap();
    {
        let family = db.cf_handle("7").unwrap();
        (0..6000).for_each(|index| db.put_cf(&family, stored(index), "value").unwrap());
    }
    check_keys(6000, in_family(&db, "7"));
    db.wait_for_compact(&Default::default()).unwrap();
    eventually(|| {
        let before = gate_stats(&db).rejected;
        check_keys(1000, in_family(&db, "7"));
        gate_stats(&db).rejected - before > 900
    });
    db.compact_range_cf::<&str, &str>(&db.cf_handle("7").unwrap(), None, None);
    assert_eq!(db.stats().total.tables, table_files(folder.path()).len() as u64);
    db.drop_cf("7").unwrap();
    assert!(table_files(folder.path()).is_empty() && db.stats().column_families.is_empty());
    db.create_cf("7", &options).unwrap();
    flush_family(&db, "7", 500);
    assert_gated(&db, 500, in_family(&db, "7"));
}

#[test]
fn under_install_too_a_dropped_column_family_leaves_the_metrics() {
    let (folder, mut options) = (folder(), options());
    let filters = install(&mut options, &bloom()).unwrap();
    let mut db = rocksdb::DB::open(&options, &folder).unwrap();
    db.create_cf("passing", &options).unwrap();
    {
        let family = db.cf_handle("passing").unwrap();
        (0..100).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
        db.flush_cf(&family).unwrap();
        assert_filtered(100, |key| db.get_cf(&family, key).unwrap().is_some());
    }
    db.drop_cf("passing").unwrap();
    assert!(filters.stats().column_families.is_empty());
}

#[test]
fn a_column_family_that_could_be_created_opens_again_in_every_way() {
    let case_blind =
        ordered_by_rust(&Arc::new(()), |a, b| a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase()));
    let (mut mapped, mut cuckoo) = (options(), options());
    mapped.set_allow_mmap_reads(true);
    cuckoo.set_cuckoo_table_factory(&CuckooTableOptions::default());
    for (unfit, spelling, cause) in [(case_blind, "KEY", "comparator"), (cuckoo, "key", "Cuckoo")] {
        let folder = folder();
        let check = |db: &Db| {
            assert!(db.get_cf(&db.cf_handle("unfit").unwrap(), spelling).unwrap().is_some());
            let warnings = db.stats().warnings;
            assert!(
                matches!(&warnings[..], [one] if one.contains("\"unfit\"") && one.contains(cause)),
                "{warnings:?}"
            );
            assert_gated(db, 500, gated(db));
        };
        let mut db = Db::open(&mapped, &folder, &bloom()).unwrap();
        db.create_cf("unfit", &unfit).unwrap();
        flush_keys(&db, 0..500);
        db.put_cf(&db.cf_handle("unfit").unwrap(), "key", "value").unwrap();
        db.flush_cf(&db.cf_handle("unfit").unwrap()).unwrap();
        check(&db);
        drop(db);

        let families = || [ColumnFamilyDescriptor::new("unfit", unfit.clone())];
        check(&Db::open_cf_descriptors(&mapped, &folder, families(), &bloom()).unwrap());
        check(
            &Db::open_cf_descriptors_read_only(&mapped, &folder, families(), false, &bloom())
                .unwrap(),
        );
    }
}
