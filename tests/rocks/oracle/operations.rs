//! Random operations, each applied to the subject and to the oracle.

use std::path::Path;

use fastrand::Rng;
use rocksdb::{AsColumnFamilyRef, DB, ReadOptions, Transaction, WriteBatch};
use skipstone::Db;

use super::setup::{FAMILIES, random_setting};
use crate::fixture::*;

pub const KEYS: u32 = 20_000;

pub type Values = Vec<Result<Option<Vec<u8>>, rocksdb::Error>>;

/// `Db` hides `DB`'s reads with its own, so each needs this written out.
pub trait Subject {
    fn inner(&self) -> &DB;
    fn read(&self, way: u8, family: &str, keys: &[String], how: &ReadOptions) -> Values;
}

macro_rules! subject {
    ($($type:ty),*) => {$(
        impl Subject for $type {
            fn inner(&self) -> &DB {
                self
            }

            fn read(&self, way: u8, family: &str, keys: &[String], how: &ReadOptions) -> Values {
                let family = self.cf_handle(family).unwrap();
                match way {
                    0 => keys.iter().map(|key| self.get_cf_opt(&family, key, how)).collect(),
                    1 => self.multi_get_cf_opt(keys.iter().map(|key| (&family, key)), how),
                    _ => (self.batched_multi_get_cf_opt(&family, keys, false, how).into_iter())
                        .map(|value| value.map(|value| value.map(|value| value.to_vec())))
                        .collect(),
                }
            }
        }
    )*};
}
subject!(DB, Db);

pub struct Driver<'a> {
    pub rng: Rng,
    pub oracle: &'a DB,
    pub scratch: &'a Path,
    pub range_deletes: bool,
    pub writes: u64,
    /// Keys looked up, and prefix scans.
    pub reads: u64,
}

impl Driver<'_> {
    fn some_keys(&mut self) -> Vec<String> {
        let count = self.rng.usize(1..40);
        self.reads += count as u64;
        (0..count).map(|_| stored(self.rng.u32(0..KEYS))).collect()
    }

    fn some_value(&mut self) -> String {
        self.rng.u32(..).to_string().repeat(self.rng.usize(0..8))
    }

    pub fn write(&mut self, subject: &DB) {
        // A few keys get many versions.
        let index =
            if self.rng.u8(0..8) == 0 { self.rng.u32(0..8) * 50 } else { self.rng.u32(0..KEYS) };
        let name = self.rng.choice(FAMILIES).unwrap();
        let (key, value, kind) = (stored(index), self.some_value(), self.rng.u32(0..1000));
        let (other, end) = (stored(self.rng.u32(0..KEYS)), stored(index + self.rng.u32(1..200)));
        for db in [subject, self.oracle] {
            let family = db.cf_handle(name).unwrap();
            match kind {
                0..500 => db.put_cf(&family, &key, &value),
                500..600 => db.merge_cf(&family, &key, &value),
                600..850 => db.delete_cf(&family, &key),
                _ => {
                    let mut batch = WriteBatch::default();
                    batch.put_cf(&family, &key, &value);
                    if kind >= 995 && self.range_deletes {
                        batch.delete_range_cf(&family, &key, &end);
                    }
                    batch.put(&other, &value);
                    #[cfg(rocksdb_borrows_batches)]
                    let batch = &batch;
                    db.write(batch)
                }
            }
            .unwrap();
        }
        self.writes += 1;
    }

    /// Flushes, compacts or ingests.
    pub fn reshape(&mut self, subject: &DB) {
        let (name, index) = (self.rng.choice(FAMILIES).unwrap(), self.rng.u32(0..KEYS));
        let family = subject.cf_handle(name).unwrap();
        match self.rng.u8(0..10) {
            0..6 => subject.flush_cf(&family).unwrap(),
            6 => subject.compact_range_cf(&family, Some(stored(index)), None::<&str>),
            _ => {
                let (file, mut options) = (self.scratch.join("outside"), options());
                skipstone::install(&mut options, &random_setting(&mut self.rng)).unwrap();
                let indices = index..index + self.rng.u32(1..50);
                write_table(&options, &file, indices.clone());
                subject.ingest_external_file_cf(&family, vec![file]).unwrap();
                let family = self.oracle.cf_handle(name).unwrap();
                indices.for_each(|n| self.oracle.put_cf(&family, stored(n), "value").unwrap());
                self.writes += 1;
            }
        }
    }

    pub fn look_up(&mut self, subject: &impl Subject, [ours, theirs]: [&ReadOptions; 2]) {
        let (name, keys) = (self.rng.choice(FAMILIES).unwrap(), self.some_keys());
        let way = self.rng.u8(0..3);
        let found = match self.rng.bool() {
            true => subject.read(way, name, &keys, ours),
            false => subject.inner().read(way, name, &keys, ours),
        };
        assert_eq!(found, self.oracle.read(0, name, &keys, theirs), "{keys:?} in {name}");
    }

    /// Reads and writes in one transaction, which is then committed or rolled back.
    pub fn transact<D>(
        &mut self,
        txn: Transaction<'_, D>,
        name: &str,
        ours: impl AsColumnFamilyRef,
    ) {
        let keys = self.some_keys();
        let found: Values = match self.rng.u8(0..3) {
            0 => keys.iter().map(|key| txn.get_cf(&ours, key)).collect(),
            1 => keys.iter().map(|key| txn.get_for_update_cf(&ours, key, true)).collect(),
            _ => txn.multi_get_cf(keys.iter().map(|key| (&ours, key))),
        };
        assert_eq!(found, self.oracle.read(0, name, &keys, &ReadOptions::default()), "{keys:?}");

        let (theirs, mut batch) = (self.oracle.cf_handle(name).unwrap(), WriteBatch::default());
        for key in keys.iter().take(3) {
            let value = self.some_value();
            match self.rng.u8(0..4) {
                0 => txn.delete_cf(&ours, key).map(|()| batch.delete_cf(&theirs, key)),
                1 => txn.merge_cf(&ours, key, &value).map(|()| batch.merge_cf(&theirs, key, value)),
                _ => txn.put_cf(&ours, key, &value).map(|()| batch.put_cf(&theirs, key, value)),
            }
            .unwrap();
            self.writes += 1;
        }
        let changed = &keys[self.rng.usize(0..keys.len().min(3))];
        let own = txn.get_cf(&ours, changed).unwrap();
        if self.rng.u8(0..5) == 0 {
            txn.rollback().unwrap();
        } else {
            #[cfg(rocksdb_borrows_batches)]
            let batch = &batch;
            txn.commit().and_then(|()| self.oracle.write(batch)).unwrap();
            assert_eq!(own, self.oracle.get_cf(&theirs, changed).unwrap(), "its own write");
        }
    }
}
