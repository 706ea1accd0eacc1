//! A memtable's filter, which grows with its keys. `tests/gate_model.rs` checks this file, so it takes
//! its atomics from its parent.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicU64, zeroed_words};

/// A full stage then passes one absent key in 15,000.
const KEYS_PER_WORD: usize = 2;

/// One key in this many is counted, so that writers seldom touch a line that they all share.
const SAMPLE: usize = 8;

/// Enough for billions of keys. The last stage takes any more, and only its rate suffers.
const MOST_STAGES: usize = 16;

/// Bloom filters with a key's bits in two nearby words, of which a reader seldom needs the second. Writers
/// fill the newest stage, and readers ask them all. No stage ever moves, so nobody waits for growth.
///
/// Relaxed ordering is enough for the bits. They are set before the entry is stored, and whatever lets
/// a reader know of the entry, such as RocksDB's sequence number, orders them before its loads.
pub(crate) struct MemtableFilter {
    /// Zero until the first key, which spares readers of an idle database a cache miss.
    stages_in_use: AtomicU64,
    stages: [OnceLock<Box<[AtomicU64]>>; MOST_STAGES],
    /// The name of the extractor whose prefixes go in beside the keys.
    pub(crate) extractor: Option<Box<str>>,
    samples_left: OwnLine,
}

#[repr(align(64))]
struct OwnLine(AtomicU64);

/// One of a key's two words, and its bits there.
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
    pub(crate) fn new(first_words: usize, extractor: Option<Box<str>>) -> Self {
        let stages: [OnceLock<_>; MOST_STAGES] = Default::default();
        stages[0].get_or_init(|| zeroed_words(first_words));
        let samples_left = OwnLine(AtomicU64::new(samples_for(first_words)));
        Self { stages_in_use: AtomicU64::new(0), stages, extractor, samples_left }
    }

    #[inline(always)]
    fn stages(&self) -> impl Iterator<Item = &[AtomicU64]> {
        let in_use = self.stages_in_use.load(Acquire) as usize;
        self.stages.iter().take(in_use).flat_map(OnceLock::get).map(|stage| &**stage)
    }

    /// True for the one writer that must now call [`grow`](Self::grow). A writer that is `alone` takes
    /// no locked instruction for the words, so its cache miss overlaps with the insert that follows.
    #[inline]
    pub(crate) fn add(&self, hash: u64, alone: bool) -> bool {
        let in_use = self.stages_in_use.load(Acquire) as usize;
        if in_use == 0 {
            self.stages_in_use.fetch_max(1, Release);
        }
        let (stage, mut new) = (self.stages[in_use.max(1) - 1].wait(), false);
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

    /// Adds a stage, and returns its bytes. The memtable has taken `used` bytes of its `write_buffer`.
    pub(crate) fn grow(&self, used: usize, write_buffer: usize) -> usize {
        let (stages, words) = (self.stages().count(), self.stages().map(<[_]>::len).sum::<usize>());
        let Some(next) = self.stages.get(stages) else { return 0 };
        // The last stage need only last until the flush. Past that size, the buffer has been raised.
        let to_come = write_buffer
            .checked_sub(used)
            .map_or(3.0, |left| 1.1 * left as f64 / used.max(1) as f64);
        let added = (words as f64 * to_come.clamp(0.25, 3.0)).ceil() as usize;
        next.get_or_init(|| zeroed_words(added));
        self.stages_in_use.store(stages as u64 + 1, Release);
        self.samples_left.0.store(samples_for(added), Release);
        added * 8
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stages_in_use.load(Acquire) == 0
    }

    /// Bit `i` says whether it may hold `hashes[i]`, of which there are at most 64.
    #[inline(always)]
    pub(crate) fn may_hold_each(&self, hashes: &[u64]) -> u64 {
        let (mut held, is_set) =
            (0, |(word, bits): (&AtomicU64, u64)| word.load(Relaxed) & bits == bits);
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
    pub(crate) fn may_hold(&self, hash: u64) -> bool {
        self.may_hold_each(&[hash]) != 0
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let words: usize =
            self.stages.iter().flat_map(OnceLock::get).map(|stage| stage.len()).sum();
        size_of::<Self>() + words * 8
    }
}
