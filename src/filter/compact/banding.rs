//! Gaussian elimination, one key at a time, and the bumping of keys that do not fit.

use super::{Equation, THRESHOLDS, WIDTH, for_next_layer, start_of};

/// Keys are sorted in groups of this many slots, each of which fits in the CPU's cache.
const GROUP: usize = 1 << 14;

/// All layers share one system of equations, so that none wastes the slots at its end.
pub(super) struct Banding {
    /// The equation that starts at each slot. One with no slots is free.
    pub(super) rows: Vec<Equation>,
    /// Four buckets to a byte.
    pub(super) codes: Vec<u8>,
    pub(super) layers: Vec<u32>,
    buckets: usize,
}

impl Banding {
    pub(super) fn for_keys(keys: usize) -> Self {
        let rows = Vec::with_capacity(keys + keys / 32 + 16 * WIDTH);
        Self { rows, codes: Vec::new(), layers: Vec::new(), buckets: 0 }
    }

    /// Adds a layer, and returns the keys that it bumped, hashed for the next one.
    #[inline(always)]
    pub(super) fn add_layer(&mut self, keys: Grouped) -> Vec<u64> {
        let (first_slot, buckets) = (self.buckets * WIDTH, keys.buckets);
        self.layers.push(buckets);
        self.buckets += buckets as usize;
        self.rows.resize((self.buckets + 1) * WIDTH, Equation::default());
        self.codes.resize(self.buckets.div_ceil(4), 0);

        let (mut bumped, mut sorted, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        let mut firsts = vec![0; GROUP.min(buckets as usize * WIDTH) + 1];
        for (group, bounds) in keys.firsts.windows(2).enumerate() {
            let slot_of = |mixed: u64| start_of(mixed, buckets) % GROUP;
            let members = &keys.mixed[bounds[0]..bounds[1]];
            sorted.resize(members.len(), 0);
            count_ends(&mut firsts, members.iter().map(|&mixed| slot_of(mixed)));
            members
                .iter()
                .for_each(|&mixed| place(&mut sorted, &mut firsts[slot_of(mixed)], mixed));

            for slot in (0..firsts.len() - 1).step_by(WIDTH) {
                let firsts = &firsts[slot..=slot + WIDTH];
                let base = first_slot + group * GROUP + slot;
                let keys = &sorted[firsts[0]..firsts[WIDTH]];
                let Some(offset) = self.fill_bucket(base, keys, buckets, &mut placed) else {
                    continue;
                };
                let code = THRESHOLDS.partition_point(|&threshold| threshold <= offset);
                self.codes[base / WIDTH / 4] |= (code as u8) << (base / WIDTH % 4 * 2);
                let (leaving, staying) = keys.split_at(firsts[THRESHOLDS[code]] - firsts[0]);
                // These went in last, so no other row was reduced by theirs.
                for &row in placed[staying.len()..].iter().flatten() {
                    self.rows[row] = Equation::default();
                }
                bumped.extend(leaving.iter().map(|&mixed| for_next_layer(mixed)));
            }
        }
        bumped
    }

    /// Inserts a bucket's keys from the last to the first, since the bucket before has spilled into
    /// its first slots. Stops at a key that does not fit, and returns its offset in the bucket.
    #[inline(always)]
    fn fill_bucket(
        &mut self,
        base: usize,
        keys: &[u64],
        buckets: u32,
        placed: &mut Vec<Option<usize>>,
    ) -> Option<usize> {
        placed.clear();
        if keys.is_empty() {
            return None;
        }
        let rows = &mut self.rows[base..][..2 * WIDTH];
        for &mixed in keys.iter().rev() {
            let offset = start_of(mixed, buckets) % WIDTH;
            let (mut slot, mut equation) = (offset, Equation::of(mixed));
            loop {
                // No row reaches past the block after its bucket; the mask only spares a check.
                let row = &mut rows[slot % (2 * WIDTH)];
                if row.slots == 0 {
                    *row = equation;
                    placed.push(Some(base + slot));
                    break;
                }
                equation.slots ^= row.slots;
                equation.fingerprint ^= row.fingerprint;
                if equation.slots == 0 {
                    if equation.fingerprint != 0 {
                        return Some(offset);
                    }
                    // The equation already holds, as for a repeated key.
                    placed.push(None);
                    break;
                }
                let skip = equation.slots.trailing_zeros();
                equation.slots >>= skip;
                slot += skip as usize;
            }
        }
        None
    }
}

/// One layer's keys, sorted by group.
pub(super) struct Grouped {
    mixed: Vec<u64>,
    /// Where each group begins, and where the last one ends.
    firsts: Vec<usize>,
    buckets: u32,
}

impl Grouped {
    /// Frees each chunk as soon as its keys are placed.
    pub(super) fn new<T: Copy>(chunks: Vec<Vec<T>>, mix: impl Fn(T) -> u64, buckets: u32) -> Self {
        let group_of = |key: T| start_of(mix(key), buckets) / GROUP;
        let mut firsts = vec![0; (buckets as usize * WIDTH).div_ceil(GROUP) + 1];
        let count = count_ends(&mut firsts, chunks.iter().flatten().map(|&key| group_of(key)));
        let mut mixed = vec![0; count];
        for chunk in chunks {
            chunk
                .into_iter()
                .for_each(|key| place(&mut mixed, &mut firsts[group_of(key)], mix(key)));
        }
        Self { mixed, firsts, buckets }
    }
}

/// The first half of a counting sort: finds where each bin ends, and returns the total.
#[inline(always)]
fn count_ends(ends: &mut [usize], bins: impl Iterator<Item = usize>) -> usize {
    ends.fill(0);
    bins.for_each(|bin| ends[bin] += 1);
    ends.iter_mut().fold(0, |before, end| {
        *end += before;
        *end
    })
}

/// The second half. Once every key is placed, each bin's cursor is at its beginning.
#[inline(always)]
fn place(sorted: &mut [u64], cursor: &mut usize, mixed: u64) {
    *cursor -= 1;
    sorted[*cursor] = mixed;
}
