//! Thousands of column families. The peer has Bloom filters, which RocksDB builds faster than
//! Ribbon filters, and probes faster for a key that is present.

use std::ops::Range;

use rocksdb::{FlushOptions, WriteBatch};

use super::report::{Route, Row, Target};
use super::{kept, ours, scaled, write};
use crate::store::{Contender, STANDARD, Store, Workload, stock, value};
use crate::timing::{cpu_time, interleave, key};

/// What one flush writes to each column family.
const KEYS: u64 = 50;
const FLUSH_ROUNDS: usize = 3;

fn put_in_all(store: &Store, names: &[&str], indices: Range<u64>) {
    for name in names {
        let (family, mut batch) = (store.inner().cf_handle(name).unwrap(), WriteBatch::default());
        indices.clone().map(key).for_each(|key| batch.put_cf(&family, key, value(&key)));
        write(store.inner(), batch, false);
    }
}

fn flush_all(store: &Store, names: &[&str]) {
    let families = Vec::from_iter(names.iter().map(|name| store.inner().cf_handle(name).unwrap()));
    store.inner().flush_cfs_opt(&Vec::from_iter(&families), &FlushOptions::default()).unwrap();
}

fn open(contender: &Contender, names: &[&str]) -> Store {
    let mut options = contender.options(Workload { table_bytes: 1 << 20, ..STANDARD });
    options.create_missing_column_families(true);
    options.set_disable_auto_compactions(true);
    let copy = kept("families", contender, |path| {
        let store = contender.open_families(options.clone(), path, names);
        put_in_all(&store, names, 0..KEYS);
        flush_all(&store, names);
    });
    contender.open_families(options, copy.path(), names).owning(copy)
}

pub fn run() {
    let names = Vec::from_iter((0..scaled(2000)).map(|family| family.to_string()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let (peer, mut rng) = (stock(), fastrand::Rng::with_seed(1));
    let stores = [open(&peer, &names), open(&ours(), &names)];
    let (group, target) = ("families", Target::Speed(0.95));

    let handles = stores.each_ref().map(|store| {
        Vec::from_iter(names.iter().map(|name| store.inner().cf_handle(name).unwrap()))
    });
    for route in Route::BOTH {
        let work = format!("present, 2,000 column families, {}", route.name());
        let draw = |_| (rng.usize(..names.len()), key(rng.u64(..KEYS)));
        let row = Row { group, work: &work, peer: &peer, target };
        row.race(stores.each_ref(), scaled(20_000), draw, |store, lookups| {
            let handles = &handles[usize::from(store.gated().is_some())];
            for (family, key) in lookups {
                let value = match (route, store.gated()) {
                    (Route::Own, Some(db)) => db.get_pinned_cf(&handles[*family], key),
                    _ => store.inner().get_pinned_cf(&handles[*family], key),
                };
                assert!(value.unwrap().is_some());
            }
        });
    }

    let rounds = interleave(FLUSH_ROUNDS, 2, |side, round| {
        let first = (round as u64 + 1) * KEYS;
        put_in_all(&stores[side], &names, first..first + KEYS);
        cpu_time(names.len(), || flush_all(&stores[side], &names))
    });
    let trees = stores.each_ref().map(Store::shape);
    assert_eq!(trees[0].0, names.len() * (FLUSH_ROUNDS + 1));
    let work = "CPU for each of 2,000 column families, flushing all";
    Row { group, work, peer: &peer, target }.print(&rounds, "ns", trees);
}
