//! The first half of building a compact filter: Gaussian elimination, one bucket at a time. A key
//! whose equation cannot be added is "bumped", which means moved to the next layer.
//!
//! The filter's bytes depend only on which keys each layer keeps. They do not depend on the order
//! in which equations are added to one another, so each kernel may choose its own.

use super::{Equation, THRESHOLDS, WIDTH, for_next_layer, start_of};
use crate::filter::hash::{KeyHash, Mixer};
use crate::filter::hash_list::{ChunkList, HashList};
use crate::filter::kernel::{EquationBatch, Lanes};

/// Keys are sorted in groups of this many buckets, each of which fits in the CPU's cache.
const GROUP: usize = 512;

/// The thresholds divide a bucket's keys into tiers, each of which is kept or bumped whole.
const TIERS: usize = THRESHOLDS.len() - 1;

/// The tier of a key that starts at each slot of its bucket. Tier 0 has the last slots, and is the
/// last to be bumped.
const TIER_AT: [u8; WIDTH] = {
    let mut tiers = [0; WIDTH];
    let mut slot = 0;
    while slot < WIDTH {
        tiers[slot] = (slot < THRESHOLDS[1]) as u8 + (slot < THRESHOLDS[2]) as u8;
        slot += 1;
    }
    tiers
};

/// [`Lanes::reduce`] takes as long for few equations as for many, and does not pay below this.
const FEWEST_TO_REDUCE: usize = 20;

/// All layers share one system of equations, so that none wastes the slots at its end.
pub(super) struct Banding {
    /// The equation that starts at each slot, for the blocks that are finished. A row whose `slots`
    /// is zero is free. No block is split between two chunks.
    pub(super) rows: ChunkList<Equation>,
    /// Each bucket's two-bit index into `THRESHOLDS`, four to a byte.
    pub(super) codes: Vec<u8>,
    /// The number of buckets in each layer.
    pub(super) layers: Vec<u32>,
    /// The rows of the two blocks that the next bucket's keys can reach.
    window: [Equation; 2 * WIDTH],
    /// The slot in `window` that each key of the current bucket took, if it needed one.
    placed: Vec<Option<u8>>,
}

impl Banding {
    pub(super) fn for_keys(keys: usize) -> Self {
        Self {
            rows: ChunkList::with_small_chunks(keys + 4 * WIDTH),
            codes: Vec::new(),
            layers: Vec::new(),
            window: [Equation::default(); 2 * WIDTH],
            placed: Vec::with_capacity(2 * WIDTH),
        }
    }

    /// Adds a layer, and returns the keys that it bumped, hashed for the next one. Each group's
    /// keys are freed before its rows are made, so that the rows can take over their memory.
    ///
    /// # Safety
    /// The CPU must support `L`.
    #[inline(always)]
    pub(super) unsafe fn add_layer<L: Lanes>(
        &mut self,
        hashes: HashList,
        mixer: Mixer,
        buckets: u32,
    ) -> HashList {
        let first_bucket = self.rows.len() / WIDTH;
        self.layers.push(buckets);
        self.codes.resize((first_bucket + buckets as usize).div_ceil(4), 0);

        let mut bumped = HashList::with_small_chunks(hashes.len() / 8);
        let mut sorted = SortedGroup::default();
        for (group, hashes) in split_into_groups(hashes, mixer, buckets).into_iter().enumerate() {
            sorted.refill(hashes, mixer, buckets);
            for bucket in 0..GROUP.min(buckets as usize - group * GROUP) {
                let firsts = &sorted.firsts[bucket * TIERS..][..=TIERS];
                let keys = &sorted.mixed[firsts[0]..firsts[TIERS]];
                // SAFETY: this function requires a CPU that supports `L`.
                if let Some(failed) = unsafe { self.fill_bucket::<L>(keys, buckets) } {
                    let tier = usize::from(TIER_AT[start_of(keys[failed], buckets) % WIDTH]);
                    let kept = firsts[tier] - firsts[0];
                    // The rows of the bumped keys were added last, so no other row depends on them.
                    for &slot in self.placed[kept..].iter().flatten() {
                        self.window[usize::from(slot)] = Equation::default();
                    }
                    for &mixed in &keys[kept..] {
                        bumped.push(KeyHash(for_next_layer(mixed)));
                    }
                    let bucket = first_bucket + group * GROUP + bucket;
                    self.codes[bucket / 4] |= ((TIERS - tier) as u8) << (bucket % 4 * 2);
                }
                self.finish_block();
            }
        }
        bumped
    }

    /// Moves the window on by one block.
    #[inline(always)]
    pub(super) fn finish_block(&mut self) {
        self.rows.push_together(&self.window[..WIDTH]);
        self.window.copy_within(WIDTH.., 0);
        self.window[WIDTH..].fill(Equation::default());
    }

    /// Inserts a bucket's keys in order. Stops at a key that does not fit, and returns its index.
    ///
    /// # Safety
    /// The CPU must support `L`.
    #[inline(always)]
    unsafe fn fill_bucket<L: Lanes>(&mut self, keys: &[u64], buckets: u32) -> Option<usize> {
        self.placed.clear();
        let mut reduced = 0;
        if L::REDUCES && keys.len() >= FEWEST_TO_REDUCE {
            reduced = keys.len().min(EquationBatch::LEN);
            // Once reduced, each of these is inserted or refused without a search for a slot.
            let mut batch = EquationBatch::EMPTY;
            for (index, &mixed) in keys[..reduced].iter().enumerate() {
                batch.set(index, equation_in_window(mixed, buckets));
            }
            let rows = self.window.first_chunk().expect("the window has two blocks");
            // SAFETY: this function requires a CPU that supports `L`.
            unsafe { L::reduce(&mut batch, rows) };
            for index in 0..reduced {
                if !self.insert(batch.get(index)) {
                    return Some(index);
                }
            }
        }
        (reduced..keys.len()).find(|&index| !self.insert(equation_in_window(keys[index], buckets)))
    }

    /// Adds rows to an equation until it starts at a free slot, and stores it there. Returns false
    /// if it contradicts them.
    #[inline(always)]
    fn insert(&mut self, (mut slots, mut fingerprint): (u64, u32)) -> bool {
        while slots != 0 {
            let slot = slots.trailing_zeros();
            let row = &mut self.window[slot as usize];
            if row.slots == 0 {
                let slots = u32::try_from(slots >> slot).expect("no equation spans over 32 slots");
                *row = Equation { slots, fingerprint };
                self.placed.push(Some(slot as u8));
                return true;
            }
            slots ^= u64::from(row.slots) << slot;
            fingerprint ^= row.fingerprint;
        }
        // The equation may hold already, as it does for a repeated key.
        self.placed.push(None);
        fingerprint == 0
    }
}

/// A key's slots, counted from the start of its bucket, and its fingerprint.
#[inline(always)]
fn equation_in_window(mixed: u64, buckets: u32) -> (u64, u32) {
    let equation = Equation::of(mixed);
    (u64::from(equation.slots) << (start_of(mixed, buckets) % WIDTH), equation.fingerprint)
}

/// Frees each chunk of `hashes` as soon as it is read, so that the groups can take over its memory.
fn split_into_groups(hashes: HashList, mixer: Mixer, buckets: u32) -> Vec<HashList> {
    let count = (buckets as usize).div_ceil(GROUP);
    if count == 1 {
        return vec![hashes];
    }
    let mut groups: Vec<_> =
        (0..count).map(|_| HashList::with_small_chunks(GROUP * WIDTH)).collect();
    for chunk in hashes.into_chunks() {
        for hash in chunk {
            groups[start_of(mixer.mix(hash), buckets) / (GROUP * WIDTH)].push(hash);
        }
    }
    groups
}

/// One group's keys, sorted by bucket and then by tier.
#[derive(Default)]
struct SortedGroup {
    mixed: Vec<u64>,
    /// Where each tier of each bucket begins, and where the last one ends.
    firsts: Vec<usize>,
}

impl SortedGroup {
    /// Replaces the contents with `hashes`, by a counting sort.
    fn refill(&mut self, hashes: HashList, mixer: Mixer, buckets: u32) {
        let bin_of = |mixed: u64| {
            let start = start_of(mixed, buckets);
            start / WIDTH % GROUP * TIERS + usize::from(TIER_AT[start % WIDTH])
        };
        self.firsts.clear();
        self.firsts.resize(GROUP.min(buckets as usize) * TIERS + 1, 0);
        self.mixed.resize(hashes.len(), 0);
        let (cursors, sorted) = (&mut self.firsts[..], &mut self.mixed[..]);

        for chunk in hashes.chunks() {
            chunk.iter().for_each(|&hash| cursors[bin_of(mixer.mix(hash))] += 1);
        }
        // Each cursor starts at the end of its bin, and has reached the beginning when it is full.
        let mut end = 0;
        for cursor in cursors.iter_mut() {
            end += *cursor;
            *cursor = end;
        }
        for chunk in hashes.chunks() {
            for &hash in chunk {
                let mixed = mixer.mix(hash);
                let cursor = &mut cursors[bin_of(mixed)];
                *cursor -= 1;
                sorted[*cursor] = mixed;
            }
        }
    }
}
