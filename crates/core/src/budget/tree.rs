//! The `auto` setting: divides an average number of bits a key among the levels so as to save the
//! most reads (after Dayan, Athanassoulis and Idreos's Monkey).
//!
//! A lookup of an absent key probes every sorted run once, so a bit of memory saves more reads in a
//! small run than in a large one. But a filter's size is fixed when its table is written, while the
//! set of runs keeps changing. So every key gets a minimum, the floor, which is just under the
//! average. The runs above the last level share a pool of extra bits, which if fully spent puts the
//! whole tree just over the average. The real average therefore always lies between the two.
//!
//! Every filter is compact, even a flush's. Its table may be moved down and never rewritten, and a
//! Bloom filter at the floor would then waste more reads than all the other filters together.

use std::collections::BTreeMap;

use crate::filter::layout::Layout;

/// How far the real average may be above or below the setting, as a fraction of it.
pub const SWING: f64 = 0.025;

/// By default RocksDB compacts level 0 at four tables, so an idle database has up to three there.
const FLUSHED_TABLES: usize = 3;

/// The share of the pool that is reserved for flushes.
const KEPT_FOR_FLUSHES: f64 = 0.25;
/// The pool is handed out in steps of this many bits a key.
const STEP: f64 = 0.25;

/// The number of keys, and of filter bits, in a table or a sorted run.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub keys: f64,
    pub bits: f64,
}

/// The keys and filter bits at each level of one column family. Level 0 is one total, like any
/// other level.
#[derive(Default)]
pub struct Tree {
    levels: BTreeMap<u32, Held>,
    /// How many keys a flush brings, where that is known.
    pub flush_keys: f64,
}

/// The kind of job that is writing a new table.
#[derive(Clone, Copy)]
pub enum Job {
    Flush,
    CompactionTo(u32),
    /// The table is for the last level, or its level is unknown.
    Last,
}

/// The size of a new table's filter.
#[derive(Clone, Copy)]
pub struct Grant {
    /// The bits that each key gets in any case.
    floor: f64,
    /// The extra bits that each key gets, until `spare` is used up.
    premium: f64,
    /// The bits of the pool that this table may still take.
    spare: f64,
}

impl Grant {
    /// The bits a key for the table's next `keys` keys, which will make one block.
    pub fn spend(&mut self, keys: usize) -> f64 {
        let keys = keys.max(1) as f64;
        let premium = self.premium.min(self.spare / keys);
        self.spare -= premium * keys;
        let bits = self.floor + premium;
        // Subtract the block's trailer and its rounding up, but never more than a fifth, which
        // would leave a tiny block with a useless filter.
        (bits - (330.0 + 45.0 * bits) / keys).max(0.8 * bits)
    }
}

impl Tree {
    pub fn add(&mut self, level: u32, table: Held) {
        let held = self.levels.entry(level).or_default();
        (held.keys, held.bits) = (held.keys + table.keys, held.bits + table.bits);
    }

    /// About what share of lookups of absent keys probe a table of `keys` keys at `level`.
    pub fn share(&self, level: u32, keys: f64) -> f64 {
        let run = self.levels.get(&level).filter(|_| level > 0);
        run.map_or(1.0, |run| keys / run.keys.max(1.0))
    }

    /// Sizes the filter of a new table, which has `keys` keys so far. `average` is the setting's
    /// bits a key.
    pub fn grant(&self, average: f64, job: Job, keys: f64) -> Grant {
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
            // At most, the output run has all the keys from level 0 down to its own level.
            Job::CompactionTo(level) if level < deepest.max(1) => {
                (level, keys_in(..=level).max(keys), 0.0)
            }
            // The last level gets whatever part of the average the middle levels have not used.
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
            // While compaction lags, level 0 may take up to a second pool, as its tables are
            // short-lived.
            Job::Flush => {
                let loan = pool_for(keys_in(..=deepest) - keys_in(..=0));
                let (share, left) = (pool - taken_from(1), pool + loan - taken_from(0));
                // Each flush takes only part of what is left, so that some remains for the next.
                (if loan > 0.0 { (share / 2.0).min(left / 3.0) } else { share.min(left) }, keys)
            }
            _ if level == 0 => (pool - taken_from(0), run_keys),
            // The levels that may be this compaction's input are not counted, as it will free their
            // bits.
            _ => (pool * (1.0 - KEPT_FOR_FLUSHES) - taken_from(level + 1), run_keys),
        };
        let spare = spare.max(0.0);
        // Each extra bit halves the false-positive rate. Beyond this many, the run's false
        // positives are negligible beside the last level's.
        let useful = 1.0 + ((keys_in(..=deepest) + arriving) / run_keys.max(1.0)).max(1.0).log2();
        let premium = premiums(floor, pool, &runs)[0].min(useful).min(spare / sharing.max(1.0));
        Grant { floor, premium, spare }
    }

    /// The bits a key that a table at `level` would have if every table had been written with
    /// `auto`.
    pub fn steady_state_bits(&self, average: f64, level: u32, keys: f64) -> f64 {
        let unspent = self.levels.iter().map(|(&level, held)| (level, Held { bits: 0.0, ..*held }));
        let mut fresh = Self { levels: unspent.collect(), flush_keys: self.flush_keys };
        let job = if level == 0 { Job::Flush } else { Job::CompactionTo(level) };
        let deepest = self.levels.last_key_value().map_or(0, |(&level, _)| level);
        // What the last run gets depends on what the middle ones took.
        for (&middle, held) in self.levels.range(1..deepest.max(1)).filter(|_| level >= deepest) {
            let bits = held.keys * self.steady_state_bits(average, middle, held.keys);
            fresh.levels.insert(middle, Held { bits, ..*held });
        }
        let grant = fresh.grant(average, job, keys);
        grant.floor + grant.premium
    }
}

/// Divides `pool` bits among sorted runs, given the number of keys in each. Returns each run's
/// extra bits a key. Each step goes to the run where it saves the most reads for its cost.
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
