//! Lookups in a settled database, raced against the first contender.

use rocksdb::statistics::Ticker;

use crate::store::{Contender, Store, Workload};
use crate::timing::{Key, Rounds, absent_keys, interleave, key, time};

pub const ROUNDS: usize = 15;

/// Each round gets keys of its own, so that the block cache does not learn the false positives.
pub fn race<S, K>(stores: &[S], keys: &[K], read: impl Fn(&S, &[K])) -> Vec<Rounds> {
    let each = keys.len() / ROUNDS;
    interleave(ROUNDS, stores.len(), |store, round| {
        time(each, || read(&stores[store], &keys[round * each..][..each]))
    })
}

pub fn present_keys(workload: Workload, count: usize) -> Vec<Key> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| key(rng.u64(0..workload.keys))).collect()
}

/// Prints nanoseconds, and speed over the first row, in each column.
pub fn print_races(contenders: &[Contender], columns: &[(&str, Vec<Rounds>)]) {
    let titles: Vec<_> = columns.iter().map(|(title, _)| *title).collect();
    println!("\n| | {} |\n|---|{}", titles.join(" | "), "---|".repeat(columns.len()));
    for (row, contender) in contenders.iter().enumerate() {
        print!("| {} |", contender.name());
        for (_, rounds) in columns {
            print!(" {:.0} ns", rounds[row].median());
            if row > 0 {
                print!(", {}", rounds[row].speedup_over(&rounds[0]));
            }
            print!(" |");
        }
        println!();
    }
}

/// Absent keys singly and in batches, and present keys from the files.
pub fn speed(workload: Workload, contenders: &[Contender], lookups_a_round: usize) {
    let stores: Vec<_> = contenders.iter().map(|contender| contender.open(workload)).collect();
    race_open(workload, contenders, &stores, lookups_a_round);
}

pub fn race_open(
    workload: Workload,
    contenders: &[Contender],
    stores: &[Store],
    lookups_a_round: usize,
) {
    let absent = absent_keys(2 * ROUNDS * lookups_a_round);
    let (single, batched) = absent.split_at(absent.len() / 2);
    let present = present_keys(workload, ROUNDS * lookups_a_round / 10);
    let columns = [
        ("absent", race(stores, single, |store, keys| assert_eq!(store.get(keys), 0))),
        (
            "absent, batches of 32",
            race(stores, batched, |store, keys| assert_eq!(store.get_in_batches(keys), 0)),
        ),
        ("present", race(stores, &present, |store, keys| assert_eq!(store.get(keys), keys.len()))),
    ];
    print_races(contenders, &columns);
}

/// Present keys whose blocks are all cached, a mix of both kinds, and the slowest in a hundred.
pub fn other_reads(workload: Workload, contenders: &[Contender]) {
    let stores: Vec<_> = contenders.iter().map(|contender| contender.open(workload)).collect();
    let hot = present_keys(workload, 2000).repeat(20 * ROUNDS);
    stores.iter().for_each(|store| _ = store.get(&hot[..2000]));
    let cached = race(&stores, &hot, |store, keys| assert_eq!(store.get(keys), keys.len()));

    let each = ROUNDS * 20_000;
    let mixed: Vec<_> = std::iter::zip(absent_keys(each), present_keys(workload, each))
        .flat_map(<[Key; 2]>::from)
        .collect();
    let mixed = race(&stores, &mixed, |store, keys| assert_eq!(store.get(keys), keys.len() / 2));

    let absent = absent_keys(ROUNDS * 100_000);
    let slowest = interleave(ROUNDS, stores.len(), |store, round| {
        let timed = |key: &[Key]| time(1, || assert_eq!(stores[store].get(key), 0));
        let mut times: Vec<_> = absent[round * 100_000..][..100_000].chunks(1).map(timed).collect();
        *times.select_nth_unstable_by(99_000, f64::total_cmp).1
    });
    let columns =
        [("present, block cache", cached), ("half present", mixed), ("absent, p99", slowest)];
    print_races(contenders, &columns);
}

/// The filters' size, and the data blocks that an absent key visits, by RocksDB's own count.
pub fn cost(workload: Workload, contender: &Contender) -> (Store, f64) {
    let absent = absent_keys(1_000_000);
    let mut options = contender.options(workload);
    options.enable_statistics();
    let store = contender.open_copy(options.clone(), contender.copy(workload));
    assert_eq!(store.get(&absent), 0);
    let blocks = options.get_ticker_count(Ticker::BlockCacheDataHit)
        + options.get_ticker_count(Ticker::BlockCacheDataMiss);
    (store, blocks as f64 / absent.len() as f64)
}

pub fn costs(workload: Workload, contenders: &[Contender]) {
    println!("\n| | tables | runs | filter bytes | data blocks for an absent key | time to open |");
    println!("|---|---|---|---|---|---|");
    let opens = interleave(7, contenders.len(), |contender, _| {
        let contender = &contenders[contender];
        let (copy, options) = (contender.copy(workload), contender.options(workload));
        let mut opened = None;
        time(1_000_000, || opened = Some(contender.open_at(options, copy.path())))
    });
    for (contender, open) in contenders.iter().zip(opens) {
        let (store, blocks) = cost(workload, contender);
        let (tables, runs) = store.shape();
        println!(
            "| {} | {tables} | {runs} | {} | {blocks:.5} | {:.0} ms |",
            contender.name(),
            store.filter_bytes(),
            open.median()
        );
    }
}
