//! Puts, alone and among lookups, and the filters that a load leaves behind.

use rocksdb::{WriteBatch, WriteOptions};

use crate::lookups::{ROUNDS, print_races};
use crate::shapes::Shape;
use crate::store::{
    Contender, STANDARD, Store, Workload, gate, load, put_each, scratch_root, stock, tuned, value,
};
use crate::timing::{Rounds, interleave, time};

/// Compaction falls in few turns, so those are averaged in runs before they are compared.
pub fn in_runs(all: &[Rounds], turns: usize) -> Vec<Rounds> {
    let mean = |turns: &[f64]| turns.iter().sum::<f64>() / turns.len() as f64;
    all.iter().map(|rounds| Rounds(rounds.0.chunks(turns).map(mean).collect())).collect()
}

fn with_empty<T>(
    workload: Workload,
    contenders: &[Contender],
    run: impl FnOnce(&[Store]) -> T,
) -> T {
    let folder = tempfile::tempdir_in(scratch_root()).unwrap();
    let open = |(number, contender): (usize, &Contender)| {
        contender.open_at(contender.options(workload), &folder.path().join(number.to_string()))
    };
    run(&Vec::from_iter(contenders.iter().enumerate().map(open)))
}

pub fn loading(contenders: &[Contender]) {
    let (puts, whole) = load(STANDARD, contenders, put_each);
    print_races(contenders, &[("put", puts), ("with flush and compaction", in_runs(&whole, 25))]);
}

/// Puts alone, in short turns through the whole life of a memtable.
pub fn puts() {
    const EACH: u64 = 3000;
    let contenders = [tuned(), stock(), gate("auto:10")];
    let columns = [("put", false), ("with no log", true)].map(|(title, unlogged)| {
        let mut writing = WriteOptions::default();
        writing.disable_wal(unlogged);
        let race = |stores: &[Store]| {
            interleave(20 * ROUNDS, stores.len(), |store, round| {
                if round % 30 == 0 {
                    stores[store].settle();
                }
                let keys = STANDARD.shape.keys(round as u64 * EACH..(round as u64 + 1) * EACH);
                let rows = Vec::from_iter(keys.iter().map(|key| (key, value(key))));
                let put =
                    |(key, value): &(_, _)| stores[store].inner().put_opt(key, value, &writing);
                time(rows.len(), || rows.iter().try_for_each(put).unwrap())
            })
        };
        (title, with_empty(STANDARD, &contenders, race))
    });
    print_races(&contenders, &columns);
    print_races(&contenders[1..], &columns.map(|(title, rounds)| (title, rounds[1..].to_vec())));
}

/// Five million URLs, of which 30% are repeats. Each is looked up, and put if it is new.
pub fn deduplication() {
    const TURN: usize = 100_000;
    let contenders = [tuned(), Contender { memtable_bloom: true, ..stock() }, gate("auto:10")];
    let (mut rng, mut distinct) = (fastrand::Rng::with_seed(3), 0);
    let stream = Vec::from_iter((0..50 * TURN).map(|place| {
        let repeat = place % 10 >= 7;
        distinct += u64::from(!repeat);
        if repeat { rng.u64(0..distinct) } else { distinct - 1 }
    }));
    let race = |stores: &[Store]| {
        interleave(stream.len() / TURN, stores.len(), |store, turn| {
            let urls = Shape::Urls.keys(stream[turn * TURN..][..TURN].iter().copied());
            let store = &stores[store];
            time(TURN, || {
                let new = urls.chunks(1).filter(|url| store.get(url) == 0);
                let put = new.map(|url| store.inner().put(&url[0], "").unwrap());
                assert_eq!(put.count(), TURN * 7 / 10);
                store.inner().wait_for_compact(&Default::default()).unwrap();
            })
        })
    };
    let rounds = with_empty(STANDARD, &contenders, race);
    print_races(&contenders, &[("a URL", in_runs(&rounds, 10))]);
}

/// Twenty loads of a million keys, whose flushes and compactions fall where they will.
pub fn waste_by_chance() {
    let workload = Workload { keys: 1_000_000, table_bytes: 1 << 20, ..STANDARD };
    let (keys, absent) = (workload.shape.keys(0..workload.keys), workload.shape.absent(500_000));
    let waste = |store: &Store| {
        for keys in keys.chunks(1000) {
            let mut batch = WriteBatch::default();
            keys.iter().for_each(|key| batch.put(key, "a short value"));
            #[cfg(rocksdb_borrows_batches)]
            let batch = &batch;
            store.inner().write_without_wal(batch).unwrap();
        }
        store.settle();
        assert_eq!(store.get(&absent), 0);
        let total = store.stats().unwrap().total;
        let bits = total.filter_bytes as f64 * 8.0 / keys.len() as f64;
        print!("{} runs, {bits:.2} bits, {} wasted; ", store.shape().1, total.false_positives);
        total
    };
    // The trees of two loads differ by chance, so Bloom's rate is also applied to the tree that `auto` left.
    let ratios = Vec::from_iter((0..20).map(|_| {
        let both = |stores: &[Store]| [waste(&stores[0]), waste(&stores[1])];
        let [bloom, auto] = with_empty(workload, &[gate("bloom:10"), gate("auto:10")], both);
        println!();
        let wasted = bloom.false_positives as f64 / auto.false_positives as f64;
        [bloom.fp_rate().unwrap() / auto.fp_rate().unwrap(), wasted]
    }));
    for (place, title) in ["in the same tree", "load against load"].into_iter().enumerate() {
        let mut ratios = Vec::from_iter(ratios.iter().map(|both| both[place]));
        ratios.sort_by(f64::total_cmp);
        println!(
            "times fewer wasted reads, {title}: {:.1} at worst, {:.1} in the median",
            ratios[0], ratios[10]
        );
    }
}
