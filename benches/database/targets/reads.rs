//! Point lookups in the standard workload, with each memtable half full.

use fastrand::Rng;

use super::report::{Route, Row, Target, batching};
use super::{named, ours, picked, scaled, sizes, standard};
use crate::store::{Contender, Store, Workload, tuned};
use crate::timing::key;

/// Tuned stock RocksDB, and the database that is raced against it.
struct Pair {
    millions: usize,
    peer: Contender,
    stores: [Store; 2],
    /// Shared by the rows, so that none asks for the keys that another has left in the block cache.
    rng: Rng,
}

#[derive(Clone, Copy)]
enum Keys {
    Present,
    HalfAbsent,
    Absent,
}

/// Opens a database with a block cache that holds all of it, and reads every block into that.
pub fn open_cached(contender: &Contender, workload: Workload) -> Store {
    let store = Contender { cache_bytes: 8 << 30, ..contender.clone() }.open_live(workload);
    let mut rows = store.inner().raw_iterator();
    rows.seek_to_first();
    let count = std::iter::from_fn(|| rows.valid().then(|| rows.next())).count() as u64;
    rows.status().unwrap();
    drop(rows);
    let cached = store.inner().property_int_value("rocksdb.block-cache-usage").unwrap().unwrap();
    assert!(count >= workload.keys && cached >= workload.keys * workload.value_len as u64);
    store
}

/// Opens a database with the standard block cache of 32 MiB.
pub fn open_uncached(contender: &Contender, workload: Workload) -> Store {
    let cache_bytes = scaled(contender.cache_bytes);
    Contender { cache_bytes, ..contender.clone() }.open_live(workload)
}

impl Pair {
    fn open(
        millions: usize,
        both: [Contender; 2],
        open: fn(&Contender, Workload) -> Store,
    ) -> Self {
        let stores = both.each_ref().map(|contender| open(contender, standard(millions)));
        let [peer, _] = both;
        Self { millions, peer, stores, rng: Rng::with_seed(1) }
    }

    fn race(&mut self, group: &str, work: &str, keys: Keys, batched: bool, target: Target) {
        let (each, present_in_two) = match keys {
            Keys::Present => (5000, 2),
            Keys::HalfAbsent => (10_000, 1),
            Keys::Absent => (40_000, 0),
        };
        let (each, stored) = (scaled(each).next_multiple_of(2), standard(self.millions).keys);
        let routes =
            if self.stores[1].gated().is_some() { &Route::BOTH[..] } else { &[Route::Deref] };
        for route in routes {
            // The order is random, so that the branch predictor cannot learn which keys are present.
            let mut present = Vec::from_iter((0..each).map(|place| place % 2 < present_in_two));
            let draw = |place: usize| {
                if place.is_multiple_of(each) {
                    self.rng.shuffle(&mut present);
                }
                key(self.rng.u64(if present[place % each] { 0..stored } else { 1 << 40..1 << 60 }))
            };
            let work =
                format!("{work}, {}, {}M, {}", batching(batched), self.millions, route.name());
            let row = Row { group, work: &work, peer: &self.peer, target };
            row.race(self.stores.each_ref(), each, draw, |store, keys| {
                assert_eq!(route.found(store, keys, batched), each * present_in_two / 2);
            });
        }
    }

    fn race_cached(&mut self, group: &str, work: &str) {
        self.race(group, work, Keys::Present, false, Target::Speed(1.15));
        self.race(group, work, Keys::Present, true, Target::Speed(1.3));
    }
}

/// Shows how far from 1 noise alone takes a ratio.
pub fn stock_against_itself() {
    let mut pair = Pair::open(3, [tuned(), tuned()], open_cached);
    pair.race(
        "control",
        "tuned stock on both sides, half absent",
        Keys::HalfAbsent,
        false,
        Target::Equal,
    );
}

pub fn run() {
    for millions in sizes() {
        if picked("cached") || picked("mixed") {
            let mut pair = Pair::open(millions, [tuned(), ours()], open_cached);
            if picked("cached") {
                pair.race_cached("cached", "present, in the block cache");
            }
            if picked("mixed") {
                let work = "half absent, in the block cache";
                pair.race("mixed", work, Keys::HalfAbsent, false, Target::Speed(1.4));
            }
        }
        // This needs two more databases, so the larger size runs only when it is named.
        if picked("hash-index") && (millions == 3 || named("10m")) {
            let both = [tuned(), ours()].map(|plain| Contender { hash_index: true, ..plain });
            let work = "present, in the block cache, both with `kDataBlockBinaryAndHash`";
            Pair::open(millions, both, open_cached).race_cached("hash-index", work);
        }
        if picked("uncached") || picked("absent") {
            let mut pair = Pair::open(millions, [tuned(), ours()], open_uncached);
            if picked("uncached") {
                let work = "present, in the page cache";
                pair.race("uncached", work, Keys::Present, false, Target::Speed(1.05));
            }
            if picked("absent") {
                pair.race("absent", "absent", Keys::Absent, false, Target::Speed(8.0));
                pair.race("absent", "absent", Keys::Absent, true, Target::Speed(10.0));
            }
        }
    }
}
