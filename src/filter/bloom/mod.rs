//! The Bloom layout. A key sets one bit in each of some of a cache line's sixteen lanes.
//!
//! One bit a lane lets a few vector instructions make the whole mask, for any number of probes.
//! Which lanes varies by key, and that keeps the rate within 3% of a filter whose probes fall
//! anywhere in the line, up to 30 bits a key.

pub(crate) mod sizing;

use super::aligned::CACHE_LINE;
use super::hash::{KeyHash, Mixer, scale};
use super::kernel::{Kernel, LaneSet, Lanes, Work, prefetch};

pub(crate) const MAX_PROBES: u8 = 16;

/// Keeps a block under 4 GiB, which is the most that RocksDB's readers can address.
pub(crate) const MAX_LINES: u32 = (1 << 26) - 1;

/// The lanes that a key uses, before rotation, for 1 to 16 probes. Each is the pattern that
/// overlaps its own rotations most evenly, so that no two keys compete more than they must.
const PATTERNS: [u16; MAX_PROBES as usize] = [
    0x0001, 0x0003, 0x000b, 0x0053, 0x0127, 0x0167, 0x053b, 0x06b7, 0x0b77, 0x0ddf, 0x1b7f, 0x2eff,
    0x2fff, 0x3fff, 0x7fff, 0xffff,
];

/// Every rotation of every pattern, with a 1 in each lane that is used.
static ROTATIONS: [[LaneSet; 16]; MAX_PROBES as usize] = {
    let mut table = [[LaneSet([0; 16]); 16]; MAX_PROBES as usize];
    let mut cell = 0;
    while cell < PATTERNS.len() * 256 {
        let (pattern, turn, lane) = (cell / 256, cell / 16 % 16, cell % 16);
        table[pattern][turn].0[lane] =
            (PATTERNS[pattern].rotate_right(turn as u32) >> lane) as u32 & 1;
        cell += 1;
    }
    table
};

/// A Bloom filter's parameters, known to be within their limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BloomShape {
    lines: u32,
    probes: u8,
    folds: u8,
}

impl BloomShape {
    /// `lines` is the count before the filter was folded in half `folds` times.
    pub(crate) fn new(lines: u32, probes: u8, folds: u8) -> Option<Self> {
        let valid =
            (1..=MAX_LINES).contains(&lines) && (1..=MAX_PROBES).contains(&probes) && folds <= 26;
        valid.then_some(Self { lines, probes, folds })
    }

    pub(crate) fn lines(self) -> u32 {
        self.lines
    }

    pub(crate) fn probes(self) -> u8 {
        self.probes
    }

    pub(crate) fn folds(self) -> u8 {
        self.folds
    }

    pub(crate) fn payload_len(self) -> usize {
        self.lines.div_ceil(1 << self.folds) as usize * CACHE_LINE
    }
}

/// Finds a key's bits in a payload.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bloom {
    mixer: Mixer,
    rotations: &'static [LaneSet; 16],
    shape: BloomShape,
}

impl Bloom {
    pub(crate) fn new(shape: BloomShape, mixer: Mixer) -> Self {
        Self { mixer, rotations: &ROTATIONS[usize::from(shape.probes) - 1], shape }
    }

    /// The offset of the key's line, always within the payload, then its lanes and its bit picks.
    #[inline(always)]
    pub(crate) fn locate(&self, hash: KeyHash) -> (usize, &'static LaneSet, u32) {
        let mixed = self.mixer.mix(hash);
        let line = scale(mixed, self.shape.lines.into()) >> self.shape.folds;
        (line * CACHE_LINE, &self.rotations[(mixed >> 32) as usize % 16], mixed as u32)
    }

    /// The number of the key's line, and its bits there.
    #[inline]
    pub(crate) fn bits_of(&self, kernel: Kernel, hash: KeyHash) -> (usize, [u64; 8]) {
        let ((offset, lanes, picks), mut line) = (self.locate(hash), [0; CACHE_LINE]);
        kernel.run(SetBits { line: &mut line, lanes, picks });
        let words = line.as_chunks().0;
        (offset / CACHE_LINE, std::array::from_fn(|word| u64::from_le_bytes(words[word])))
    }

    #[inline(always)]
    fn prefetch(&self, payload: *const u8, hash: KeyHash) {
        prefetch(payload.wrapping_add(self.locate(hash).0));
    }

    /// # Safety
    /// `payload` must be readable for this shape's length.
    #[inline(always)]
    pub(crate) unsafe fn contains_one(
        &self,
        kernel: Kernel,
        payload: *const u8,
        hash: KeyHash,
    ) -> bool {
        let (offset, lanes, picks) = self.locate(hash);
        // SAFETY: `locate` gives a whole line inside the payload.
        kernel.bloom_test(unsafe { &*payload.add(offset).cast() }, lanes, picks)
    }

    pub(crate) fn insert(&self, kernel: Kernel, payload: &mut [u8], hashes: &[KeyHash]) {
        assert_eq!(payload.len(), self.shape.payload_len());
        kernel.run(Insert { bloom: *self, payload, hashes });
    }
}

struct SetBits<'a> {
    line: &'a mut [u8; CACHE_LINE],
    lanes: &'a LaneSet,
    picks: u32,
}

impl Work for SetBits<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        // SAFETY: the caller vouches for `L`.
        unsafe { L::bloom_set(self.line, self.lanes, self.picks) }
    }
}

struct Insert<'a> {
    bloom: Bloom,
    payload: &'a mut [u8],
    hashes: &'a [KeyHash],
}

impl Work for Insert<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        const AHEAD: usize = 24;
        let payload = self.payload.as_mut_ptr();
        for (index, &hash) in self.hashes.iter().enumerate() {
            if let Some(&later) = self.hashes.get(index + AHEAD) {
                self.bloom.prefetch(payload, later);
            }
            let (offset, lanes, picks) = self.bloom.locate(hash);
            // SAFETY: `insert` checked the payload's length, `locate` gives a whole line inside
            // it, and the caller vouches for `L`.
            unsafe { L::bloom_set(&mut *payload.add(offset).cast(), lanes, picks) };
        }
    }
}
