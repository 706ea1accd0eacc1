//! Lookups beside other threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rocksdb::WaitForCompactOptions;

use crate::lookups::{ROUNDS, print_races};
use crate::store::{Contender, Store, Workload, value};
use crate::timing::{Key, absent_keys, interleave, key, time};

fn read_in_threads(store: &Store, keys: &[Key], threads: usize) {
    thread::scope(|scope| {
        for keys in keys.chunks(keys.len() / threads) {
            scope.spawn(move || assert_eq!(store.get(keys), 0));
        }
    });
}

pub fn two_readers(workload: Workload, contenders: &[Contender]) {
    const EACH: usize = 400_000;
    let absent = absent_keys(2 * ROUNDS * EACH);
    println!("\n| | absent keys a second, two threads over one |\n|---|---|");
    for contender in contenders {
        let store = contender.open(workload);
        let times = interleave(ROUNDS, 2, |extra, round| {
            let keys = &absent[(2 * round + extra) * EACH..][..EACH];
            time(EACH, || read_in_threads(&store, keys, 1 + extra))
        });
        println!("| {} | {} |", contender.name(), times[1].speedup_over(&times[0]));
    }
}

/// One thread puts 200,000 new keys as fast as it can, and another reads until it is done.
pub fn during_writes(workload: Workload, contenders: &[Contender]) {
    const PUTS: u64 = 200_000;
    let stores: Vec<_> = contenders.iter().map(|contender| contender.open(workload)).collect();
    let absent = absent_keys(4_000_000);
    let reads = interleave(ROUNDS, stores.len(), |store, round| {
        let (store, done) = (&stores[store], AtomicBool::new(false));
        let first = workload.keys + round as u64 * PUTS;
        let mut lookups = 0;
        let elapsed = thread::scope(|scope| {
            scope.spawn(|| {
                for key in (first..first + PUTS).map(key) {
                    store.inner().put(key, value(&key)).unwrap();
                }
                done.store(true, Ordering::Relaxed);
            });
            time(1, || {
                for keys in absent.chunks(1000).cycle() {
                    assert_eq!(store.get(keys), 0);
                    lookups += keys.len();
                    if done.load(Ordering::Relaxed) {
                        break;
                    }
                }
            })
        });
        store.inner().wait_for_compact(&WaitForCompactOptions::default()).unwrap();
        elapsed / lookups as f64
    });
    print_races(contenders, &[("absent, during writes", reads)]);
    for (contender, store) in contenders.iter().zip(&stores) {
        let Some(gate) = store.stats().and_then(|stats| stats.gate) else { continue };
        let aside = gate.stood_aside.total();
        println!(
            "{}: stood aside for {:.3}% of keys; {} bytes beyond the table filters",
            contender.name(),
            100.0 * aside as f64 / (aside + gate.rejected + gate.passed) as f64,
            gate.memory_bytes
        );
    }
}
