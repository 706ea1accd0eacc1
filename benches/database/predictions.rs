//! Whether `skipstone bench DB` foretells a real rollout.
//!
//! Three databases get the same writes: with RocksDB's Bloom filters, as tuned stock, and with Skipstone. Their
//! reads are timed in turn. The tool sees only the first, while it is open for writing.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rocksdb::{AsColumnFamilyRef, WriteBatch};
use serde_json::Value;

use crate::store::{STANDARD, Store, Workload, gate, scratch_root, shrink, stock, tuned, value};
use crate::timing::{Key, interleave, key, time};

const ROUNDS: usize = 15;

/// The share of the lookups that are of keys which were never stored, and the share that are of deleted ones.
const WORKLOADS: [(&str, f64, f64); 3] =
    [("a blocklist", 0.95, 0.0), ("mostly hits", 0.05, 0.0), ("many deleted keys", 0.7, 0.2)];

/// Keys from this index on are never stored.
const NEVER_STORED: u64 = 1 << 40;

fn write(store: &Store, indices: std::ops::Range<u64>, delete: bool) {
    for indices in Vec::from_iter(indices).chunks(1000) {
        let mut batch = WriteBatch::default();
        for key in indices.iter().copied().map(key) {
            if delete { batch.delete(key) } else { batch.put(key, value(&key)) }
        }
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        store.inner().write(batch).unwrap();
    }
}

/// The tool's speed-ups over the database as it is and over tuned stock, and the seconds that it took.
fn predict(database: &Path, flags: [&str; 2]) -> ([f64; 2], f64) {
    let (mut tool, start) = (Command::new(env!("CARGO_BIN_EXE_skipstone")), Instant::now());
    let output = tool.arg("bench").arg(database).args(flags).arg("--json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    (
        ["over_current", "over_tuned"].map(|it| report["speedup"][it].as_f64().unwrap()),
        start.elapsed().as_secs_f64(),
    )
}

pub fn run() {
    let workload = Workload { keys: STANDARD.keys / shrink() as u64, ..STANDARD };
    println!(
        "| Workload | Reads from | Over Bloom: real, predicted | Over tuned: real, predicted | Largest error | Seconds |"
    );
    println!("|---|---|---|---|---|---|");
    for (name, never_stored, deleted) in WORKLOADS {
        let gone = if deleted > 0.0 { workload.keys / 5 } else { 0 };
        let stores = [stock(), tuned(), gate("auto:10")].map(|contender| {
            let store = contender.open(workload);
            for first in (0..gone).step_by(4 * workload.flush_every as usize) {
                write(&store, first..gone.min(first + 4 * workload.flush_every), true);
                store.settle();
            }
            // A live database's memtable is half full.
            write(&store, workload.keys..workload.keys + workload.keys / 200, false);
            store
        });
        let mut rng = fastrand::Rng::with_seed(1);
        let mut draw = || -> Vec<Key> {
            let index = |_| match rng.f64() {
                point if point < never_stored => NEVER_STORED + rng.u64(..NEVER_STORED),
                point if point < never_stored + deleted => rng.u64(..gone),
                _ => rng.u64(gone..workload.keys),
            };
            (0..40_000 / shrink()).map(index).map(key).collect()
        };
        let read = |store: &Store, keys: &[Key]| {
            keys.iter().filter(|key| store.inner().get_pinned(key).unwrap().is_some()).count()
        };

        let rounds = Vec::from_iter((0..=ROUNDS).map(|_| draw()));
        let found = stores.each_ref().map(|store| read(store, &rounds[ROUNDS]));
        assert_eq!(found, [found[0]; 3]);
        let times = interleave(ROUNDS, 3, |side, round| {
            time(1, || _ = read(&stores[side], &rounds[round]))
        });
        let real = [0, 1].map(|peer| times[2].speedup_over(&times[peer]).median);

        let (current, trace) = (stores[0].inner(), scratch_root().join("predictions.trace"));
        let traced = Vec::from_iter((0..ROUNDS).flat_map(|_| draw()));
        let handle = current.cf_handle("default").unwrap();
        // SAFETY: the handle is that of an open database.
        unsafe {
            skipstone_bench_peer::trace(handle.inner(), &trace, || _ = read(&stores[0], &traced))
        };
        let share = (never_stored + deleted).to_string();
        for flags in [["--trace", trace.to_str().unwrap()], ["--absent-share", &share]] {
            let (predicted, seconds) = predict(current.path(), flags);
            let error = [0, 1].map(|peer| (predicted[peer] / real[peer] - 1.0).abs());
            println!(
                "| {name} | `{}` | {:.2}, {:.2} | {:.2}, {:.2} | {:.0}% | {seconds:.0} |",
                flags[0],
                real[0],
                predicted[0],
                real[1],
                predicted[1],
                100.0 * error[0].max(error[1])
            );
        }
    }
}
