//! Thousands of column families. For lookups the peer has Bloom filters, which RocksDB probes faster than
//! Ribbon filters for a key that is present. Flushes are raced against both.

use std::ops::Range;

use rocksdb::{FlushOptions, WriteBatch};
use tempfile::TempDir;

use super::report::{Route, Row, Target};
use super::{kept, ours, scaled, write};
use crate::store::{Contender, STANDARD, Store, Workload, stock, tuned, value};
use crate::timing::{Rounds, cpu_time, interleave, key};

const GROUP: &str = "families";
const TARGET: Target = Target::Speed(0.95);

/// What one flush writes to each column family.
const KEYS: u64 = 50;
const FLUSH_ROUNDS: usize = 5;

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

fn open(contender: &Contender, names: &[&str]) -> (Store, TempDir) {
    let mut options = contender.options(Workload { table_bytes: 1 << 20, ..STANDARD });
    options.create_missing_column_families(true);
    options.set_disable_auto_compactions(true);
    let copy = kept("families", contender, |path| {
        let store = contender.open_families(options.clone(), path, names);
        put_in_all(&store, names, 0..KEYS);
        flush_all(&store, names);
    });
    (contender.open_families(options, copy.path(), names), copy)
}

pub fn run() {
    let names = Vec::from_iter((0..scaled(2000)).map(|family| family.to_string()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    // No copy is deleted before the end, because ext4 is slow to make files just after it has freed many.
    let _copies =
        [race_lookups(&names), race_flushes(&names, tuned()), race_flushes(&names, stock())];
}

fn race_lookups(names: &[&str]) -> Vec<TempDir> {
    let (peer, mut rng) = (stock(), fastrand::Rng::with_seed(1));
    let [(theirs, first), (ours, second)] = [open(&peer, names), open(&ours(), names)];
    let stores = [theirs, ours];
    let handles = stores.each_ref().map(|store| {
        Vec::from_iter(names.iter().map(|name| store.inner().cf_handle(name).unwrap()))
    });
    for route in Route::BOTH {
        let work = format!("present, 2,000 column families, {}", route.name());
        let draw = |_| (rng.usize(..names.len()), key(rng.u64(..KEYS)));
        let row = Row { group: GROUP, work: &work, peer: &peer, target: TARGET };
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
    vec![first, second]
}

/// A round opens new copies, in the other order than the last, and flushes each twice: once first, and once second.
fn race_flushes(names: &[&str], peer: Contender) -> Vec<TempDir> {
    let (contenders, mut copies) = ([peer, ours()], Vec::new());
    let (mut rounds, mut trees) = (vec![Rounds::default(); 2], [(0, 0); 2]);
    for round in 0..FLUSH_ROUNDS {
        let sides = [round % 2, 1 - round % 2];
        let opened = sides.map(|side| open(&contenders[side], names));
        let turns = interleave(2, 2, |place, turn| {
            let (store, first) = (&opened[place].0, (turn as u64 + 1) * KEYS);
            put_in_all(store, names, first..first + KEYS);
            cpu_time(2 * names.len(), || flush_all(store, names))
        });
        for (place, (store, copy)) in opened.into_iter().enumerate() {
            rounds[sides[place]].0.push(turns[place].0.iter().sum());
            trees[sides[place]] = store.shape();
            copies.push(copy);
        }
    }
    assert_eq!(trees[0].0, 3 * names.len());
    let work = "CPU for each of 2,000 column families, flushing all";
    Row { group: GROUP, work, peer: &contenders[0], target: TARGET }.print(&rounds, "ns", trees);
    copies
}
