//! Times the same reads in each of three databases. They take turns in short rounds, so that a busy machine
//! slows all of them alike.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rocksdb::{AsColumnFamilyRef, DB, ReadOptions};

use crate::cli::progress;
use crate::cli::traced_reads::{Read, Seek};

/// Each of the three goes first, second and last equally often.
const ROUNDS: usize = 18;

/// At most this share of the reads and of the time goes to filling the block caches, and is not timed.
const WARM_UP_SHARE: f64 = 0.4;
const WARM_UP_STEP: usize = 2000;

/// What the race found in one column family, or in all of them.
#[derive(Clone)]
pub(super) struct Timings {
    /// The keys that were looked up, and those of them that were not found.
    pub(super) lookups: u64,
    pub(super) absent: u64,
    pub(super) seeks: u64,
    /// The seconds that each database took in each round.
    pub(super) rounds: Vec<[f64; 3]>,
}

impl Default for Timings {
    fn default() -> Self {
        Self { lookups: 0, absent: 0, seeks: 0, rounds: vec![[0.0; 3]; ROUNDS] }
    }
}

impl Timings {
    pub(super) fn add(&mut self, other: &Self) {
        (self.lookups, self.absent, self.seeks) =
            (self.lookups + other.lookups, self.absent + other.absent, self.seeks + other.seeks);
        let pairs = self.rounds.as_flattened_mut().iter_mut().zip(other.rounds.as_flattened());
        pairs.for_each(|(sum, seconds)| *sum += seconds);
    }
}

/// Returns how many of the keys were found. Seeks are not counted, as with a prefix extractor the filters
/// decide what lies past a prefix.
fn read_all(db: &DB, family: &impl AsColumnFamilyRef, reads: &[&Read]) -> Result<u64> {
    let (options, mut found) = (ReadOptions::default(), 0);
    for read in reads {
        match read {
            Read::Get(key) => {
                found += u64::from(db.get_pinned_cf_opt(family, key, &options)?.is_some())
            }
            Read::MultiGet(keys) => {
                for value in db.batched_multi_get_cf_opt(family, keys, false, &options) {
                    found += u64::from(value?.is_some());
                }
            }
            Read::Seek(seek) => make_seek(db, family, seek)?,
        }
    }
    Ok(found)
}

fn make_seek(
    db: &DB,
    family: &impl AsColumnFamilyRef,
    Seek { target, bounds: [lower, upper], backwards }: &Seek,
) -> Result<()> {
    let mut options = ReadOptions::default();
    if !lower.is_empty() {
        options.set_iterate_lower_bound(lower.clone());
    }
    if !upper.is_empty() {
        options.set_iterate_upper_bound(upper.clone());
    }
    let mut rows = db.raw_iterator_cf_opt(family, options);
    if *backwards {
        rows.seek_for_prev(target)
    } else {
        rows.seek(target)
    }
    Ok(rows.status()?)
}

/// Gives the reads to each database in an order that depends on `round`, and enters the times under it.
fn take_turns(
    databases: [&DB; 3],
    names: &BTreeMap<u32, String>,
    reads: &[(u32, Read)],
    round: usize,
    timings: &mut BTreeMap<u32, Timings>,
) -> Result<()> {
    let mut by_family: BTreeMap<u32, Vec<&Read>> = BTreeMap::new();
    reads.iter().for_each(|(family, read)| by_family.entry(*family).or_default().push(read));
    let mut found = BTreeMap::new();
    let order = if round % 6 < 3 { [0, 1, 2] } else { [0, 2, 1] };
    for side in order.map(|side| (side + round) % 3) {
        for (family, reads) in &by_family {
            let handle = databases[side]
                .cf_handle(&names[family])
                .context("a column family was not opened")?;
            let start = Instant::now();
            let keys = read_all(databases[side], &handle, reads)?;
            timings.entry(*family).or_default().rounds[round][side] = start.elapsed().as_secs_f64();
            ensure!(
                *found.entry(*family).or_insert(keys) == keys,
                "the three opens found different keys"
            );
        }
    }
    for (family, reads) in &by_family {
        let (seeks, lookups): (Vec<&&Read>, Vec<_>) =
            reads.iter().partition(|read| matches!(read, Read::Seek(_)));
        let lookups: u64 = lookups.iter().map(|read| read.keys().len() as u64).sum();
        let sum = timings.entry(*family).or_default();
        (sum.lookups, sum.absent, sum.seeks) = (
            sum.lookups + lookups,
            sum.absent + lookups - found[family],
            sum.seeks + seeks.len() as u64,
        );
    }
    Ok(())
}

/// The timings of each column family, by its id. `names` has the name of each. It takes about `time`, or
/// less if the reads run out.
pub(super) fn run(
    databases: [&DB; 3],
    names: &BTreeMap<u32, String>,
    reads: &[(u32, Read)],
    time: Duration,
) -> Result<BTreeMap<u32, Timings>> {
    let (bar, start) = (progress::bar("timing reads", Some(ROUNDS as u64 + 1)), Instant::now());
    let (mut warmed, most_warmed) = (0, ((reads.len() as f64 * WARM_UP_SHARE) as usize).max(1));
    while warmed < most_warmed && start.elapsed() < time.mul_f64(WARM_UP_SHARE) {
        let step = WARM_UP_STEP.min(most_warmed - warmed).min(warmed + 16);
        take_turns(databases, names, &reads[warmed..warmed + step], 0, &mut BTreeMap::new())?;
        warmed += step;
    }
    bar.inc(1);
    let affordable =
        warmed as f64 * time.as_secs_f64() * (1.0 - WARM_UP_SHARE) / start.elapsed().as_secs_f64();
    let each = ((affordable as usize).min(reads.len() - warmed) / ROUNDS).max(1);
    let mut timings = BTreeMap::new();
    // The rounds are spread over all the reads that are left, in case they change as a trace goes on.
    let stride = ((reads.len() - warmed) / ROUNDS).max(1);
    for (round, reads) in reads[warmed..].chunks(stride).take(ROUNDS).enumerate() {
        take_turns(databases, names, &reads[..each.min(reads.len())], round, &mut timings)?;
        bar.inc(1);
    }
    Ok(timings)
}
