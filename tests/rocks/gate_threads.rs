//! The gate under concurrent writers, flushes, compactions and ingests.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use rocksdb::{DB, Options, WriteBatch};
use skipstone::{Db, OptimisticTransactionDb};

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
fn race(writers: u32, steps: u32, write: impl Fn(u32, u32) + Sync, read: impl Fn(u32, u32)) {
    let progress: Vec<_> = (0..writers).map(|_| AtomicU32::new(0)).collect();
    thread::scope(|scope| {
        let spawn = |(writer, done): (u32, _)| {
            let write = &write;
            scope.spawn(move || {
                for step in 0..steps {
                    write(writer, step);
                    AtomicU32::store(done, step + 1, Ordering::Release);
                }
            })
        };
        let threads: Vec<_> = (0..).zip(&progress).map(spawn).collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            (0..)
                .zip(&progress)
                .for_each(|(writer, done)| read(writer, done.load(Ordering::Acquire)));
        }
    });
}

#[test]
fn every_acknowledged_write_is_found() {
    let folder = folder();
    let db = Db::open(&tiny_memtables(), &folder, &bloom()).unwrap();
    let index = |writer: u32, step: u32| (step * 2 + writer).wrapping_mul(2_654_435_761) >> 8;
    let write = |writer, step| db.put(stored(index(writer, step)), [0; 100]).unwrap();
    race(2, 15_000, write, |writer, done| {
        // These are in the newest memtable, in sealed ones, and in tables just flushed.
        for step in
            [1, 100, 200, 400, 800, 3000].into_iter().filter_map(|ago| done.checked_sub(ago))
        {
            assert!(gated(&db)(&stored(index(writer, step))), "lost step {step} of {done}");
            assert!(db.snapshot().get(stored(index(writer, step))).unwrap().is_some());
            assert!(!gated(&db)(&absent(index(writer, step))) && !plain(&db)(&absent(step)));
        }
    });
    let gate = gate_stats(&db);
    assert!(gate.rejected > gate.stood_aside.total(), "{gate}");
}

#[test]
fn a_batch_read_sees_an_atomic_write_whole_or_not_at_all() {
    let folder = folder();
    let db = Db::open(&tiny_memtables(), &folder, &bloom()).unwrap();
    let write = |_, step: u32| {
        let mut batch = WriteBatch::default();
        batch.put(stored(step), "");
        batch.put("latest", step.to_string());
        #[cfg(rocksdb_fork)]
        let batch = &batch;
        db.write(batch).unwrap();
    };
    race(1, 20_000, write, |_, done| {
        let keys = (done..done + 40).map(stored).chain(["latest".to_owned()]);
        let values = if done % 2 == 0 { db.multi_get(keys) } else { DB::multi_get(&db, keys) };
        let mut values: Vec<_> = values.into_iter().map(Result::unwrap).collect();
        let latest = values.pop().unwrap().map(|step| String::from_utf8(step).unwrap());
        let written = latest.map_or(0, |step| step.parse::<u32>().unwrap() + 1);
        for (step, value) in (done..).zip(values) {
            assert_eq!(value.is_some(), step < written, "step {step}, with {written} written");
        }
    });
    assert!(gate_stats(&db).rejected > 0);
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
    race(1, 100, write, |_, done| {
        let visible = plain(&db)(&stored(done));
        assert!(gated(&db)(&stored(done)) || !visible, "lost ingest {done}");
    });
    assert!(gate_stats(&db).rejected > 0);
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
    race(1, 15_000, write, |_, done| {
        #[cfg(not(rocksdb_10))]
        cursors[0].borrow_mut().refresh().unwrap();
        for step in [1, 200, 800, 3000].into_iter().filter_map(|ago| done.checked_sub(ago)) {
            for (row, present) in [(absent(index(step)), false), (stored(index(step)), true)] {
                assert_eq!(db.prefix_iterator(&row).next().is_some(), present, "step {step}");
                assert!(db.prefix_may_exist(&row) || !present);
                for cursor in &cursors[cfg!(rocksdb_10).into()..] {
                    cursor.borrow_mut().seek(&row);
                    assert_eq!(cursor.borrow().valid(), present, "step {step} of {done}");
                }
            }
        }
    });
    let seeks = gate_stats(&db).reads.prefix_seek;
    assert!(seeks.rejected > seeks.stood_aside, "{seeks:?}");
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
    race(2, 5000, write, |_, done| {
        assert!(done == 0 || db.transaction().get(stored(done - 1)).unwrap().is_some());
    });
    assert!(created.iter().all(|times| times.load(Ordering::Relaxed) == 1));
    assert!(db.stats().gate.unwrap().reads.transaction.rejected > 2500);
}
