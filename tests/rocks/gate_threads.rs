//! The gate under concurrent writers, flushes, compactions and ingests.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use rocksdb::{DB, Options, WriteBatch};
use skipstone::{Db, OptimisticTransactionDb, ReadCounts};

use crate::fixture::*;

fn tiny_memtables() -> Options {
    let mut options = options();
    options.set_write_buffer_size(64 << 10);
    options.set_max_write_buffer_number(4);
    options.set_target_file_size_base(64 << 10);
    options.set_max_bytes_for_level_base(256 << 10);
    options
}

/// Each writer takes `steps` steps, while a reader checks how far they have got.
///
/// How many of those reads the gate answers depends on the scheduler, and it may be none. So the writers
/// stop ten times, and each time the gate must catch up: a read must add to the count that `rejected` gives.
fn race(
    writers: u32,
    steps: u32,
    write: impl Fn(u32, u32) + Sync,
    read: impl Fn(u32, u32),
    rejected: impl Fn() -> u64,
) {
    const ROUNDS: u32 = 10;
    let progress: Vec<_> = (0..writers).map(|_| AtomicU32::new(0)).collect();
    let read_all = || {
        (0..).zip(&progress).for_each(|(writer, done)| read(writer, done.load(Ordering::Acquire)));
    };
    for round in 0..ROUNDS {
        thread::scope(|scope| {
            let spawn = |(writer, done): (u32, _)| {
                let write = &write;
                scope.spawn(move || {
                    for step in steps * round / ROUNDS..steps * (round + 1) / ROUNDS {
                        write(writer, step);
                        AtomicU32::store(done, step + 1, Ordering::Release);
                    }
                })
            };
            let threads: Vec<_> = (0..).zip(&progress).map(spawn).collect();
            while !threads.iter().all(|thread| thread.is_finished()) {
                read_all();
            }
        });
        let before = rejected();
        eventually(|| {
            read_all();
            rejected() > before
        });
    }
}

#[test]
fn every_acknowledged_write_is_found() {
    let folder = folder();
    let db = Db::open(&tiny_memtables(), &folder, &bloom()).unwrap();
    let index = |writer: u32, step: u32| (step * 2 + writer).wrapping_mul(2_654_435_761) >> 8;
    let write = |writer, step| db.put(stored(index(writer, step)), [0; 100]).unwrap();
    let read = |writer, done: u32| {
        // These are in the newest memtable, in sealed ones, and in tables just flushed.
        for step in
            [1, 100, 200, 400, 800, 3000].into_iter().filter_map(|ago| done.checked_sub(ago))
        {
            assert!(gated(&db)(&stored(index(writer, step))), "lost step {step} of {done}");
            assert!(db.snapshot().get(stored(index(writer, step))).unwrap().is_some());
            assert!(!gated(&db)(&absent(index(writer, step))) && !plain(&db)(&absent(step)));
        }
    };
    race(2, 15_000, write, read, || gate_stats(&db).reads.get.rejected);
}

#[test]
fn a_batch_read_sees_an_atomic_write_whole_or_not_at_all() {
    let folder = folder();
    let db = Db::open(&tiny_memtables(), &folder, &bloom()).unwrap();
    let write = |_, step: u32| {
        let mut batch = WriteBatch::default();
        batch.put(stored(step), "");
        batch.put("latest", step.to_string());
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write(batch).unwrap();
    };
    let read = |_, done: u32| {
        let keys = (done..done + 40).map(stored).chain(["latest".to_owned()]);
        let values =
            if done.is_multiple_of(2) { db.multi_get(keys) } else { DB::multi_get(&db, keys) };
        let mut values: Vec<_> = values.into_iter().map(Result::unwrap).collect();
        let latest = values.pop().unwrap().map(|step| String::from_utf8(step).unwrap());
        let written = latest.map_or(0, |step| step.parse::<u32>().unwrap() + 1);
        for (step, value) in (done..).zip(values) {
            assert_eq!(value.is_some(), step < written, "step {step}, with {written} written");
        }
    };
    race(1, 20_000, write, read, || gate_stats(&db).reads.multi_get.rejected);
}

#[test]
fn an_ingested_key_is_found_as_soon_as_rocksdb_shows_it() {
    let (folder, mut writing) = (folder(), options());
    skipstone::install(&mut writing, &bloom()).unwrap();
    let db = Db::open(&options(), folder.path().join("db"), &bloom()).unwrap();
    let write = |_, step: u32| {
        let file = folder.path().join("outside");
        write_table(&writing, &file, step..step + 1);
        db.ingest_external_file(vec![file]).unwrap();
    };
    let read = |_, done: u32| {
        // Even `DB::get` passes the gate. A seek with no prefix and no bound does not.
        let (key, mut scan) = (stored(done), db.raw_iterator());
        scan.seek(&key);
        let visible = scan.key() == Some(key.as_bytes());
        assert!(gated(&db)(&key) || !visible, "lost ingest {done}");
    };
    race(1, 100, write, read, || gate_stats(&db).reads.get.rejected);
    let reads = gate_stats(&db).reads;
    assert_eq!([reads.prefix_seek, reads.range_seek], [ReadCounts::default(); 2]);
}

#[test]
fn every_acknowledged_prefix_is_found_by_a_new_a_refreshed_and_a_tailing_iterator() {
    let folder = folder();
    let db = Db::open(&with_prefixes(tiny_memtables(), 11), &folder, &bloom()).unwrap();
    let index = |step: u32| step.wrapping_mul(2_654_435_761) >> 8;
    let cursors = [false, true].map(|tailing| {
        let mut within = rocksdb::ReadOptions::default();
        within.set_prefix_same_as_start(true);
        within.set_tailing(tailing);
        std::cell::RefCell::new(db.raw_iterator_opt(within))
    });
    let write = |_, step| db.put(stored(index(step)) + "/cell", [0; 100]).unwrap();
    let read = |_, done: u32| {
        #[cfg(not(rocksdb_before_11))]
        cursors[0].borrow_mut().refresh().unwrap();
        for step in [1, 200, 800, 3000].into_iter().filter_map(|ago| done.checked_sub(ago)) {
            for (row, present) in [(absent(index(step)), false), (stored(index(step)), true)] {
                assert_eq!(db.prefix_iterator(&row).next().is_some(), present, "step {step}");
                assert!(db.prefix_may_exist(&row) || !present);
                for cursor in &cursors[cfg!(rocksdb_before_11).into()..] {
                    cursor.borrow_mut().seek(&row);
                    assert_eq!(cursor.borrow().valid(), present, "step {step} of {done}");
                }
            }
        }
    };
    race(1, 15_000, write, read, || gate_stats(&db).reads.prefix_seek.rejected);
}

#[test]
fn of_two_transactions_that_find_a_key_absent_only_one_creates_it() {
    let folder = folder();
    let db = OptimisticTransactionDb::open(&tiny_memtables(), &folder, &bloom()).unwrap();
    let created: Vec<_> = (0..5000).map(|_| AtomicU32::new(0)).collect();
    let write = |_, step: u32| loop {
        let transaction = db.transaction();
        if transaction.get_for_update(stored(step), true).unwrap().is_some() {
            return;
        }
        transaction.put(stored(step), [0; 100]).unwrap();
        if transaction.commit().is_ok() {
            created[step as usize].fetch_add(1, Ordering::Relaxed);
            return;
        }
    };
    let read = |_, done: u32| {
        assert!(done == 0 || db.transaction().get(stored(done - 1)).unwrap().is_some());
        // Several keys, since any one may be a false positive.
        for key in (done..done + 4).map(absent) {
            assert!(db.transaction().get_for_update(key, true).unwrap().is_none());
        }
    };
    race(2, 5000, write, read, || db.stats().gate.unwrap().reads.transaction.rejected);
    assert!(created.iter().all(|times| times.load(Ordering::Relaxed) == 1));
}
