//! A memtable's Bloom filter, which grows as keys are added. `tests/gate_model.rs` checks this file
//! with `loom`, which is why its atomics come from another module.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use super::atomics::{AtomicU64, Words, zeroed_words};

/// At this load, a full stage has a false-positive rate of 1 in 15,000.
const KEYS_PER_WORD: usize = 2;

/// Only one new key in this many is counted towards filling a stage, so that concurrent writers
/// seldom contend for the counter.
const SAMPLE: usize = 8;

/// Enough for billions of keys. Any further keys go into the last stage, whose false-positive rate
/// rises.
const MOST_STAGES: usize = 16;

/// A series of Bloom filters, called stages. Writers add to the newest stage, and readers probe
/// them all. Growing adds a stage and moves nothing, so neither has to wait. In each stage a key's
/// bits are in two words of one cache line.
///
/// Relaxed ordering is enough for the bits. A key is added before its insert into the memtable
/// returns, and whatever then makes the entry visible to a reader, such as RocksDB's sequence
/// number, also makes the addition visible.
#[repr(C)]
pub struct MemtableFilter {
    /// Zero until the first key, which spares readers of an idle database a cache miss.
    stages_in_use: AtomicU64,
    /// A hash that has been added, and whose bits may not be set yet. See [`add`](Self::add).
    postponed: AtomicU64,
    /// Whether any reader has probed the filter: 0 or 1.
    probed: AtomicU64,
    stages: [OnceLock<Words>; MOST_STAGES],
    /// The name of the prefix extractor, if the filter holds each key's prefix as well.
    pub extractor: Option<Arc<str>>,
    /// How many more sampled keys fill the newest stage.
    samples_left: OwnLine,
}

/// A counter on a cache line of its own, so that writing it does not slow readers of the other
/// fields.
#[repr(align(64))]
struct OwnLine(AtomicU64);

/// The first or second of a key's two words in a stage, and the mask of the key's bits in that
/// word.
#[inline(always)]
fn half_in(stage: &[AtomicU64], hash: u64, second: bool) -> (&AtomicU64, u64) {
    let (mut word, mut picks) = (((u128::from(hash) * stage.len() as u128) >> 64) as usize, hash);
    if second {
        word = (word ^ (hash >> 24) as usize & 7).min(stage.len() - 1);
        picks = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    }
    let bit = |shift: u32| 1 << ((picks >> shift) & 63);
    (&stage[word], bit(0) | bit(6) | bit(12) | bit(18))
}

fn samples_for(words: usize) -> u64 {
    (words * KEYS_PER_WORD).div_ceil(SAMPLE) as u64
}

impl MemtableFilter {
    pub fn new(first_words: usize, extractor: Option<Arc<str>>) -> Self {
        let stages: [OnceLock<_>; MOST_STAGES] = Default::default();
        stages[0].get_or_init(|| zeroed_words(first_words));
        let samples_left = OwnLine(AtomicU64::new(samples_for(first_words)));
        let [stages_in_use, postponed, probed] = [0; 3].map(AtomicU64::new);
        Self { stages_in_use, postponed, probed, stages, extractor, samples_left }
    }

    #[inline(always)]
    fn stages(&self) -> impl Iterator<Item = &[AtomicU64]> {
        let in_use = self.stages_in_use.load(Acquire) as usize;
        self.stages.iter().take(in_use).flat_map(OnceLock::get).map(|stage| &**stage)
    }

    #[inline(always)]
    fn newest_stage(&self) -> &[AtomicU64] {
        let newest = (self.stages_in_use.load(Acquire) as usize).max(1) - 1;
        self.stages[newest].get().expect("a stage is allocated before it is counted as in use")
    }

    /// The word that [`add`](Self::add) will write first, for the caller to prefetch.
    #[inline]
    pub fn word_for(&self, hash: u64) -> *const u8 {
        std::ptr::from_ref(half_in(self.newest_stage(), hash, false).0).cast()
    }

    /// Adds a hash. Returns true to the one writer that fills the stage, which must then call
    /// [`grow`](Self::grow).
    ///
    /// `alone` says that no other thread is writing to this memtable. The bits are then set with
    /// plain stores.
    ///
    /// Inserting a sorted key takes less time than fetching its word from memory. So a writer that
    /// is alone leaves the hash in `postponed`, and the next call sets its bits. That stops at the
    /// first probe, since postponing rewrites a cache line that every reader needs.
    #[inline]
    pub fn add(&self, hash: u64, alone: bool) -> bool {
        if self.stages_in_use.load(Acquire) == 0 {
            self.stages_in_use.fetch_max(1, Release);
        }
        if !alone || self.probed.load(Relaxed) != 0 {
            return self.set_bits(hash, alone);
        }
        let is_full = self.set_bits(self.postponed.load(Relaxed), alone);
        // A reader that sees this hash also sees the bits of the one before.
        self.postponed.store(hash, Release);
        is_full
    }

    /// Returns whether that filled the newest stage.
    #[inline(always)]
    fn set_bits(&self, hash: u64, alone: bool) -> bool {
        let (stage, mut new) = (self.newest_stage(), false);
        for (word, bits) in [half_in(stage, hash, false), half_in(stage, hash, true)] {
            let before = word.load(Relaxed);
            new |= before & bits != bits;
            if alone {
                word.store(before | bits, Relaxed);
            } else if before & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        }
        (hash >> 30).is_multiple_of(SAMPLE as u64)
            && new
            && self.samples_left.0.fetch_sub(1, Acquire) == 1
    }

    /// Adds a stage, and returns its size in bytes. `used` is the memtable's size so far, and
    /// `write_buffer` is its `write_buffer_size`.
    pub fn grow(&self, used: usize, write_buffer: usize) -> usize {
        let (stages, words) = (self.stages().count(), self.stages().map(<[_]>::len).sum::<usize>());
        let Some(next) = self.stages.get(stages) else { return 0 };
        // The new stage needs room only for the keys that will come before the flush. A memtable
        // that is already larger than `write_buffer` has had that option raised, by an unknown
        // amount.
        let to_come = write_buffer
            .checked_sub(used)
            .map_or(3.0, |left| 1.1 * left as f64 / used.max(1) as f64);
        let added = (words as f64 * to_come.clamp(0.25, 3.0)).ceil() as usize;
        next.get_or_init(|| zeroed_words(added));
        self.stages_in_use.store(stages as u64 + 1, Release);
        self.samples_left.0.store(samples_for(added), Release);
        added * 8
    }

    pub fn is_empty(&self) -> bool {
        self.stages_in_use.load(Acquire) == 0
    }

    /// Returns a mask whose bit `i` says whether the filter may hold `hashes[i]`. There may be at
    /// most 64 hashes.
    #[inline(always)]
    pub fn may_hold_each(&self, hashes: &[u64]) -> u64 {
        debug_assert!(hashes.len() <= 64);
        if self.probed.load(Relaxed) == 0 {
            self.probed.store(1, Relaxed);
        }
        // This is read first, since a later hash here is what makes the earlier one's bits visible.
        let (postponed, mut held) = (self.postponed.load(Acquire), 0);
        for (place, &hash) in hashes.iter().enumerate() {
            held |= u64::from(hash == postponed) << place;
        }
        let is_set = |(word, bits): (&AtomicU64, u64)| word.load(Relaxed) & bits == bits;
        for stage in self.stages() {
            for (place, &hash) in hashes.iter().enumerate() {
                if is_set(half_in(stage, hash, false)) && is_set(half_in(stage, hash, true)) {
                    held |= 1 << place;
                }
            }
        }
        held
    }

    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        self.may_hold_each(&[hash]) != 0
    }

    pub fn memory_bytes(&self) -> usize {
        let words: usize =
            self.stages.iter().flat_map(OnceLock::get).map(|stage| stage.len()).sum();
        size_of::<Self>() + words * 8
    }
}
