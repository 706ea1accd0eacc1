//! Lookups beside the best-tuned stock RocksDB, with every memtable half full.

use crate::lookups::{ROUNDS, print_races, race};
use crate::shapes::Shape;
use crate::store::{Contender, STANDARD, Store, Workload, gate, stock, tuned};

fn open_all(workload: Workload, contenders: &[Contender]) -> Vec<Store> {
    let stores = Vec::from_iter(contenders.iter().map(|contender| contender.open_live(workload)));
    for (contender, store) in contenders.iter().zip(&stores) {
        let ((tables, runs), bytes) = (store.shape(), store.filter_bytes());
        println!("{}: {tables} tables in {runs} runs, {bytes} filter bytes", contender.name());
    }
    stores
}

/// Prints the ratios over each of RocksDB's contenders, which come first.
pub fn lookups(workload: Workload, contenders: &[Contender]) {
    let (stores, mut rng) = (open_all(workload, contenders), fastrand::Rng::with_seed(1));
    let absent = workload.shape.absent(2 * ROUNDS * 100_000);
    let (single, batched) = absent.split_at(absent.len() / 2);
    let present = workload.shape.keys((0..ROUNDS * 10_000).map(|_| rng.u64(0..workload.keys)));
    let columns = [
        ("absent", race(&stores, single, |store, keys| assert_eq!(store.get(keys), 0))),
        (
            "batches of 32",
            race(&stores, batched, |it, keys| assert_eq!(it.get_in_batches(keys), 0)),
        ),
        ("present", race(&stores, &present, |store, keys| assert_eq!(store.get(keys), keys.len()))),
    ];
    for peer in (0..stores.len()).filter(|&peer| stores[peer].gated().is_none()) {
        let rest = columns.each_ref().map(|(title, rounds)| (*title, rounds[peer..].to_vec()));
        print_races(&contenders[peer..], &rest);
    }
}

pub fn other_keys() {
    for shape in [Shape::Urls, Shape::Tenants, Shape::Integers] {
        println!("\n{shape:?}");
        lookups(Workload { shape, keys: 2_000_000, ..STANDARD }, &[tuned(), gate("auto:10")]);
    }
}

pub fn mixes() {
    let contenders = [tuned(), gate("auto:10")];
    let (stores, mut rng) = (open_all(STANDARD, &contenders), fastrand::Rng::with_seed(2));
    let mixes = [("50% absent", 50), ("90% absent", 90), ("99% absent", 99)];
    let columns = mixes.map(|(title, absent)| {
        let index = |place: usize| match place * 37 % 100 < absent {
            true => rng.u64(1 << 36..1 << 37),
            false => rng.u64(0..STANDARD.keys),
        };
        let keys = STANDARD.shape.keys((0..ROUNDS * 40_000).map(index));
        let read = |store: &Store, keys: &[Vec<u8>]| {
            assert_eq!(store.get(keys), keys.len() * (100 - absent) / 100);
        };
        (title, race(&stores, &keys, read))
    });
    print_races(&contenders, &columns);
}

/// The keys are false positives for Skipstone alone, so its peers meet none.
pub fn repeated_false_positives() {
    let contenders = [stock(), tuned(), gate("auto:10")];
    let (stores, absent) = (open_all(STANDARD, &contenders), STANDARD.shape.absent(1_000_000));
    let passed = stores[2].gated().unwrap().keys_may_exist(&absent);
    let hot = absent.iter().zip(passed).filter_map(|(key, passed)| passed.then_some(key));
    let hot = Vec::from_iter(hot.take(50)).repeat(ROUNDS * 1000);
    let rounds = race(&stores, &hot, |store, keys| assert_eq!(store.get(keys), 0));
    print_races(&contenders, &[("the same 50 false positives", rounds)]);
}
