//! Spending an average of bits a key where it saves the most reads (after Dayan, Athanassoulis and
//! Idreos's Monkey).
//!
//! An absent key asks every sorted run once, so a bit saves more in a small run than in a large one.
//! But a filter is fixed when its table is written, and runs come and go. So every key gets a floor
//! just under the average, and the runs above the last share a pool that could lift the whole tree
//! just over it. Whichever runs exist, the average lies between the two. Every filter is compact, even
//! a flush's: it may be moved down and never rewritten, and at the floor a Bloom filter would waste more
//! reads than all the rest.

use std::collections::BTreeMap;

use crate::filter::layout::Layout;

/// How far the average may stray either way.
pub(crate) const SWING: f64 = 0.025;

/// RocksDB compacts level 0 at four tables, so a settled tree has up to three.
const FLUSHED_TABLES: usize = 3;

/// The share of the pool that compactions leave alone.
const KEPT_FOR_FLUSHES: f64 = 0.25;
const STEP: f64 = 0.25;

/// A sorted run, or a table.
#[derive(Clone, Copy, Default)]
pub(crate) struct Held {
    pub(crate) keys: f64,
    pub(crate) bits: f64,
}

/// One column family's filters. Level 0 is summed like the rest.
#[derive(Default)]
pub(crate) struct Tree {
    levels: BTreeMap<u32, Held>,
    /// How many keys a flush brings, where that is known.
    pub(crate) flush_keys: f64,
}

/// What a new table is for.
#[derive(Clone, Copy)]
pub(crate) enum Job {
    Flush,
    CompactionTo(u32),
    /// It is at the bottom, or nobody knows where it will go.
    Last,
}

/// The size of a new table's filter.
#[derive(Clone, Copy)]
pub(crate) struct Grant {
    floor: f64,
    /// Bits a key over the floor, for as long as `spare` lasts.
    premium: f64,
    spare: f64,
}

impl Grant {
    /// The bits a key for the table's next `keys` keys, which will make one block.
    pub(crate) fn spend(&mut self, keys: usize) -> f64 {
        let keys = keys.max(1) as f64;
        let premium = self.premium.min(self.spare / keys);
        self.spare -= premium * keys;
        let bits = self.floor + premium;
        // A block's trailer and its rounding up count too, unless it is so tiny that nothing could pay.
        (bits - (330.0 + 45.0 * bits) / keys).max(0.8 * bits)
    }
}

impl Tree {
    pub(crate) fn add(&mut self, level: u32, table: Held) {
        let held = self.levels.entry(level).or_default();
        (held.keys, held.bits) = (held.keys + table.keys, held.bits + table.bits);
    }

    /// About what share of absent keys fall in a table of `keys` keys.
    pub(crate) fn share(&self, level: u32, keys: f64) -> f64 {
        let run = self.levels.get(&level).filter(|_| level > 0);
        run.map_or(1.0, |run| keys / run.keys.max(1.0))
    }

    /// `keys` are those that the table has been given so far.
    pub(crate) fn grant(&self, average: f64, job: Job, keys: f64) -> Grant {
        let floor = average * (1.0 - SWING);
        let keys_in = |levels: std::ops::RangeToInclusive<u32>| -> f64 {
            self.levels.range(levels).map(|(_, held)| held.keys).sum()
        };
        let deepest = self.levels.last_key_value().map_or(0, |(&level, _)| level);
        let pool_for = |keys: f64| 2.0 * SWING * average * keys;
        let taken_from = |first: u32| -> f64 {
            let levels = self.levels.range(first..);
            levels.map(|(_, held)| (held.bits - held.keys * floor).max(0.0)).sum()
        };
        let (level, run_keys, arriving) = match job {
            Job::Flush => (0, keys.max(self.flush_keys), keys),
            // At most, the output takes in everything down to its own level.
            Job::CompactionTo(level) if level < deepest.max(1) => {
                (level, keys_in(..=level).max(keys), 0.0)
            }
            // The last run gets as much of the average as the middle ones have no use for.
            _ => {
                let all = keys_in(..=deepest).max(keys).max(1.0);
                let middle = taken_from(1) - taken_from(deepest.max(1));
                let unused = (pool_for(all) / 2.0 - middle).max(0.0);
                return Grant { floor: floor + unused / all, premium: 0.0, spare: 0.0 };
            }
        };
        let pool = pool_for(keys_in(..=deepest) + arriving);

        let mut runs = vec![run_keys];
        match job {
            Job::Flush => runs.resize(FLUSHED_TABLES, run_keys),
            _ => runs.extend([self.flush_keys; FLUSHED_TABLES]),
        }
        let middle = self
            .levels
            .iter()
            .filter(|&(&other, _)| other > 0 && other < deepest && other != level);
        runs.extend(middle.map(|(_, held)| held.keys));

        let (spare, sharing) = match job {
            // While compaction lags, level 0 may borrow as much again. Its tables will not last.
            Job::Flush => {
                let loan = pool_for(keys_in(..=deepest) - keys_in(..=0));
                let (share, left) = (pool - taken_from(1), pool + loan - taken_from(0));
                // Each takes only part of what is left, so that the next never finds nothing.
                (if loan > 0.0 { (share / 2.0).min(left / 3.0) } else { share.min(left) }, keys)
            }
            _ if level == 0 => (pool - taken_from(0), run_keys),
            // The levels that may be this job's input will give their bits back.
            _ => (pool * (1.0 - KEPT_FOR_FLUSHES) - taken_from(level + 1), run_keys),
        };
        let spare = spare.max(0.0);
        // Each bit halves the rate. Past this, the run's waste is lost beside the last run's.
        let useful = 1.0 + ((keys_in(..=deepest) + arriving) / run_keys.max(1.0)).max(1.0).log2();
        let premium = premiums(floor, pool, &runs)[0].min(useful).min(spare / sharing.max(1.0));
        Grant { floor, premium, spare }
    }

    /// The bits a key of a table at `level`, had the whole tree been written this way.
    pub(crate) fn settled(&self, average: f64, level: u32, keys: f64) -> f64 {
        let unspent = self.levels.iter().map(|(&level, held)| (level, Held { bits: 0.0, ..*held }));
        let mut fresh = Self { levels: unspent.collect(), flush_keys: self.flush_keys };
        let job = if level == 0 { Job::Flush } else { Job::CompactionTo(level) };
        let deepest = self.levels.last_key_value().map_or(0, |(&level, _)| level);
        // What the last run gets depends on what the middle ones took.
        for (&middle, held) in self.levels.range(1..deepest.max(1)).filter(|_| level >= deepest) {
            let bits = held.keys * self.settled(average, middle, held.keys);
            fresh.levels.insert(middle, Held { bits, ..*held });
        }
        let grant = fresh.grant(average, job, keys);
        grant.floor + grant.premium
    }
}

/// Shares out `pool` bits among runs of so many keys, each step going where it saves the most reads for
/// its cost.
fn premiums(floor: f64, mut pool: f64, runs: &[f64]) -> Vec<f64> {
    let rate = |bits: f64| Layout::Compact.rate_for_bits(bits);
    let mut premiums = vec![0.0; runs.len()];
    loop {
        let worth = |run: usize| {
            let (keys, bits) = (runs[run], floor + premiums[run]);
            let fits = keys > 0.0
                && keys * STEP <= pool
                && bits + STEP <= Layout::Compact.max_bits_per_key();
            fits.then(|| (run, (rate(bits) - rate(bits + STEP)) / keys))
        };
        let best = (0..runs.len()).filter_map(worth).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((run, _)) = best else { return premiums };
        premiums[run] += STEP;
        pool -= runs[run] * STEP;
    }
}
