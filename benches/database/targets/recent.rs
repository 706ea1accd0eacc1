//! Keys in the memtable or in the newest table, which RocksDB finds without visiting older tables.

use std::ops::Range;

use rocksdb::{DBCompactionStyle, FifoCompactOptions};

use super::report::{Route, Row, Target, batching};
use super::{kept, ours, scaled};
use crate::store::{Contender, STANDARD, Store, Workload, put_in_bulk, tuned};
use crate::timing::key;

#[derive(Clone, Copy)]
struct Tree {
    flushes: usize,
    /// FIFO compaction leaves each flush as a table that overlaps all the others.
    fifo: bool,
    key_len: usize,
    keys_per_flush: usize,
}

/// Every fourth flush starts a compaction, so this many leave the last two in level 0.
const LEVELLED_FLUSHES: usize = 126;

impl Tree {
    /// The keys of one flush. Those of the flush after the last are in the memtable.
    fn indices(self, flush: usize) -> Range<usize> {
        flush * self.keys_per_flush..(flush + 1) * self.keys_per_flush
    }

    fn keys(self, flush: usize) -> Vec<Vec<u8>> {
        let padded = |index: usize| {
            let mut key = key(index as u64).to_vec();
            key.resize(self.key_len, b'.');
            key
        };
        self.indices(flush).map(padded).collect()
    }

    fn open(self, contender: &Contender) -> Store {
        let table_bytes = scaled(2 << 20).max(64 << 10);
        let mut options = contender.options(Workload { table_bytes, ..STANDARD });
        options.set_write_buffer_size(4 << 20);
        if self.fifo {
            let mut fifo = FifoCompactOptions::default();
            fifo.set_max_table_files_size(1 << 40);
            options.set_compaction_style(DBCompactionStyle::Fifo);
            options.set_fifo_compaction_options(&fifo);
            skipstone_adapter::binding::saved_options::change(&mut options, "ttl=0").unwrap();
        }
        let name = format!("recent-{}-{}", self.flushes, self.key_len);
        let copy = kept(&name, contender, |path| {
            let store = contender.open_at(options.clone(), path);
            for flush in 0..self.flushes {
                put_in_bulk(store.inner(), &self.keys(flush), STANDARD.value_len);
                store.settle();
            }
        });
        let store = contender.open_copy(options, copy);
        put_in_bulk(store.inner(), &self.keys(self.flushes), STANDARD.value_len);
        let in_memtable = store.inner().property_int_value("rocksdb.num-entries-active-mem-table");
        assert_eq!(in_memtable.unwrap(), Some(self.keys_per_flush as u64));
        assert!(!self.fifo || store.shape() == (self.flushes, self.flushes));
        store
    }
}

pub fn run(group: &str, key_len: usize, keys_per_flush: usize) {
    let (peer, mut rng) = (tuned(), fastrand::Rng::with_seed(1));
    let each = scaled(if key_len > 1000 { 1024 } else { 4096 });
    for (flushes, fifo) in [(1, true), (30, true), (300, true), (LEVELLED_FLUSHES, false)] {
        let tree = Tree { flushes, fifo, key_len, keys_per_flush: scaled(keys_per_flush).max(4) };
        let stores = [tree.open(&peer), tree.open(&ours())];
        let shape = match (fifo, flushes) {
            (true, 1) => "1 table".to_owned(),
            (true, _) => format!("{flushes} overlapping tables"),
            (false, _) => format!("a levelled tree of {} runs", stores[0].shape().1),
        };
        for (place, flush) in [("memtable", flushes), ("newest table", flushes - 1)] {
            let keys = tree.keys(flush);
            stores.iter().for_each(|store| assert_eq!(store.get(&keys), keys.len()));
            for batched in [false, true] {
                for route in Route::BOTH {
                    let (how, through) = (batching(batched), route.name());
                    let work = format!("{place}, {shape}, {key_len}-byte keys, {how}, {through}");
                    let row = Row { group, work: &work, peer: &peer, target: Target::Speed(0.95) };
                    let draw = |_| &keys[rng.usize(..keys.len())];
                    row.race(stores.each_ref(), each, draw, |store, keys| {
                        assert_eq!(route.found(store, keys, batched), keys.len());
                    });
                }
            }
        }
    }
}
