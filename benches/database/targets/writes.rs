//! The CPU that the whole process spends on small rows, with their flushes and compactions.

use rocksdb::{BlockBasedOptions, Options};

use super::report::{Row, Target};
use super::{ours, scaled, small_key, small_rows, write};
use crate::shapes::hash;
use crate::store::{scratch_root, stock};
use crate::timing::{Rounds, cpu_time, interleave};

const ROUNDS: usize = 7;
/// RocksDB compacts level 0 once it has this many tables.
const FLUSHES: usize = 4;
const BATCH_ROWS: u64 = 1000;

pub fn run() {
    // Random rows cost several times as much, so there are fewer of them.
    race("sorted", scaled(1200) as u64, |index| index);
    race("random", scaled(300) as u64, hash);
}

fn race(order: &str, batches_per_flush: u64, number: fn(u64) -> u64) {
    let contenders = [stock(), ours()];
    let rows_per_flush = batches_per_flush * BATCH_ROWS;
    let (mut rounds, mut trees) = (vec![Rounds::default(); 2], [(0, 0); 2]);
    for _ in 0..ROUNDS {
        let folder = tempfile::tempdir_in(scratch_root()).unwrap();
        let stores = [0, 1].map(|side| {
            let mut options = Options::default();
            options.create_if_missing(true);
            if side == 0 {
                let mut table = BlockBasedOptions::default();
                table.set_bloom_filter(10.0, false);
                options.set_block_based_table_factory(&table);
            }
            contenders[side].open_at(options, &folder.path().join(side.to_string()))
        });
        // Each turn ends with the background work done, so none is counted against the other side.
        let turns = interleave(FLUSHES, 2, |side, flush| {
            let batch = |batch: u64| {
                let first = flush as u64 * rows_per_flush + batch * BATCH_ROWS;
                small_rows((first..first + BATCH_ROWS).map(number))
            };
            let batches = Vec::from_iter((0..batches_per_flush).map(batch));
            cpu_time(FLUSHES * rows_per_flush as usize, || {
                batches.into_iter().for_each(|batch| write(stores[side].inner(), batch, true));
                stores[side].settle();
            })
        });
        let written = (0..FLUSHES as u64 * rows_per_flush).step_by(997);
        let sample = Vec::from_iter(written.map(number).map(small_key));
        for side in 0..2 {
            assert_eq!(stores[side].get(&sample), sample.len());
            rounds[side].0.push(turns[side].0.iter().sum());
            trees[side] = stores[side].shape();
        }
    }
    let work = format!("CPU for {order} rows of 12 + 8 bytes, in batches of 1,000");
    let row = Row { group: "writes", work: &work, peer: &contenders[0], target: Target::Cost(1.2) };
    row.print(&rounds, "ns", trees);
}
