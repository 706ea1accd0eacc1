//! The memory and the rate of memtables' filters.

use rocksdb::{DB, Options, WriteBatch, WriteBufferManager};
use skipstone::{ColumnFamilyDescriptor, Db};

use crate::fixture::*;

fn put_tiny(db: &DB, keys: u32) {
    let mut batch = WriteBatch::default();
    (0..keys).for_each(|key| batch.put((2 * key).to_be_bytes(), ""));
    #[cfg(rocksdb_borrows_batches)]
    let batch = &batch;
    db.write_without_wal(batch).unwrap();
}

#[test]
fn filters_follow_the_keys_and_not_the_write_buffer() {
    let (folder, mut huge) = (folder(), options());
    huge.set_write_buffer_size(256 << 20);
    let names = Vec::from_iter((0..20).map(|family| format!("family {family}")));
    let families = names.iter().map(|name| ColumnFamilyDescriptor::new(name, huge.clone()));
    let db = Db::open_cf_descriptors(&huge, &folder, families, &bloom()).unwrap();
    for family in names.iter().map(|name| db.cf_handle(name).unwrap()) {
        (0..3000).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
        // Writing the same keys again takes no more.
        (0..3000).for_each(|index| db.put_cf(&family, stored(index % 10), "").unwrap());
        assert_gated(&db, 3000, |key| db.get_cf(&family, key).unwrap().is_some());
    }
    assert!(gate_stats(&db).memory_bytes < 20 * 3000 * 16, "{}", gate_stats(&db).memory_bytes);
}

#[test]
fn rocksdb_counts_a_filter_as_its_memtables_until_the_flush() {
    let managed = |manager: &WriteBufferManager| -> Options {
        let mut options = options();
        options.set_write_buffer_manager(manager);
        options
    };
    let managers = [(); 2].map(|()| WriteBufferManager::new_write_buffer_manager(1 << 30, false));
    let folders = [folder(), folder()];
    let stock = DB::open(&managed(&managers[0]), &folders[0]).unwrap();
    let db = Db::open(&managed(&managers[1]), &folders[1], &bloom()).unwrap();
    [&stock, &*db].into_iter().for_each(|db| put_tiny(db, 100_000));

    let filter = gate_stats(&db).memory_bytes;
    let size = |db: &DB| db.property_int_value("rocksdb.cur-size-all-mem-tables").unwrap().unwrap();
    assert!((400_000..2_000_000).contains(&filter));
    // A skip list's towers are of random height.
    assert!((size(&db) - size(&stock)).abs_diff(filter) < 50_000);
    assert_eq!((managers[1].get_usage() - managers[0].get_usage()) as u64, filter);
    db.flush().unwrap();
    eventually(|| managers[1].get_usage() < 10_000);
}

#[test]
fn a_memtable_full_of_tiny_entries_does_not_saturate_its_filter() {
    let (folder, mut options) = (folder(), options());
    options.set_write_buffer_size(8 << 20);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    put_tiny(&db, 220_000);
    let keys = |odd: u32| Vec::from_iter((0..220_000u32).map(|key| (2 * key + odd).to_be_bytes()));
    assert!(db.keys_may_exist(&keys(0)).into_iter().all(|maybe| maybe));
    let passed = db.keys_may_exist(&keys(1)).into_iter().filter(|&maybe| maybe).count();
    assert!(passed < 220_000 / 200 && db.stats().total.tables == 0, "{passed}");
    assert!(gate_stats(&db).memory_bytes < (8 << 20) / 6);
}

#[test]
fn a_memtable_orders_keys_as_stock_rocksdbs_does() {
    let (folders, mut rng) = ([folder(), folder()], fastrand::Rng::with_seed(1));
    let ours = Db::open(&options(), &folders[0], &config("auto:10")).unwrap();
    let stock = rocksdb::DB::open(&options(), &folders[1]).unwrap();
    // Keys on both sides of eight bytes, many of them prefixes or new versions of others.
    let mut draw =
        || Vec::from_iter((0..rng.usize(..12)).map(|_| [0, 0, 0x7f, 0xff][rng.usize(..4)]));
    let keys = Vec::from_iter((0..5000).map(|_| draw()));
    for db in [&*ours, &stock] {
        for (index, key) in keys.iter().enumerate() {
            if index % 7 == 0 { db.delete(key) } else { db.put(key, index.to_string()) }.unwrap();
        }
    }
    let rows =
        |db: &rocksdb::DB| Vec::from_iter(db.iterator(rocksdb::IteratorMode::Start).flatten());
    assert!(rows(&ours) == rows(&stock) && rows(&stock).len() > 1000);
    assert!(keys.iter().all(|key| ours.get(key).unwrap() == stock.get(key).unwrap()));
}
