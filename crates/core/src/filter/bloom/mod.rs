//! The Bloom layout. Each key belongs to one cache line, which is divided into sixteen 32-bit
//! lanes. The key sets one bit in each of several lanes.
//!
//! With one bit a lane, a few vector instructions make the whole mask for any number of probes. The
//! lanes used are rotated for each key. That keeps the false-positive rate within 3% of a filter
//! whose probes fall anywhere in the line, as RocksDB's do, up to 30 bits a key.

pub mod sizing;

use super::aligned::CACHE_LINE;
use super::hash::{KeyHash, Mixer, scale};
use super::kernel::{Kernel, LaneSet, Lanes, Work, prefetch};

pub const MAX_PROBES: u8 = 16;

/// Keeps a block under 4 GiB, which is the most that RocksDB's readers can address.
pub const MAX_LINES: u32 = (1 << 26) - 1;

/// The lanes that a key uses, before rotation, for 1 to 16 probes. Each is the pattern that
/// overlaps its own rotations most evenly, which minimises the lanes that two keys share.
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
pub struct BloomShape {
    lines: u32,
    probes: u8,
    folds: u8,
}

impl BloomShape {
    /// `lines` is the count before the filter was folded in half `folds` times.
    pub fn new(lines: u32, probes: u8, folds: u8) -> Option<Self> {
        let valid =
            (1..=MAX_LINES).contains(&lines) && (1..=MAX_PROBES).contains(&probes) && folds <= 26;
        valid.then_some(Self { lines, probes, folds })
    }

    pub fn lines(self) -> u32 {
        self.lines
    }

    pub fn probes(self) -> u8 {
        self.probes
    }

    pub fn folds(self) -> u8 {
        self.folds
    }

    pub fn payload_len(self) -> usize {
        self.lines.div_ceil(1 << self.folds) as usize * CACHE_LINE
    }
}

/// Finds a key's bits in a payload.
#[derive(Clone, Copy, Debug)]
pub struct Bloom {
    mixer: Mixer,
    rotations: &'static [LaneSet; 16],
    shape: BloomShape,
}

impl Bloom {
    pub fn new(shape: BloomShape, mixer: Mixer) -> Self {
        Self { mixer, rotations: &ROTATIONS[usize::from(shape.probes) - 1], shape }
    }

    pub fn payload_len(&self) -> usize {
        self.shape.payload_len()
    }

    /// Returns the offset of the key's cache line in the payload, the lanes that the key uses, and
    /// the hash bits that pick a bit in each lane. The whole line is always inside the payload.
    #[inline(always)]
    pub fn locate(&self, hash: KeyHash) -> (usize, &'static LaneSet, u32) {
        let mixed = self.mixer.mix(hash);
        let line = scale(mixed, self.shape.lines.into()) >> self.shape.folds;
        debug_assert!((line + 1) * CACHE_LINE <= self.shape.payload_len());
        (line * CACHE_LINE, &self.rotations[(mixed >> 32) as usize % 16], mixed as u32)
    }

    /// The number of the key's line, and its bits there.
    #[inline]
    pub fn bits_of(&self, kernel: Kernel, hash: KeyHash) -> (usize, [u64; 8]) {
        let ((offset, lanes, picks), mut line) = (self.locate(hash), [0; CACHE_LINE]);
        kernel.run(SetBits { line: &mut line, lanes, picks });
        let words = line.as_chunks().0;
        (offset / CACHE_LINE, std::array::from_fn(|word| u64::from_le_bytes(words[word])))
    }

    #[inline(always)]
    fn prefetch(&self, payload: *const u8, hash: KeyHash) {
        prefetch(payload.wrapping_add(self.locate(hash).0));
    }

    /// Whether the filter may hold the key.
    ///
    /// # Safety
    /// `payload` must be readable for this shape's `payload_len`.
    #[inline(always)]
    pub unsafe fn contains_one(&self, kernel: Kernel, payload: *const u8, hash: KeyHash) -> bool {
        debug_assert!(!payload.is_null());
        let (offset, lanes, picks) = self.locate(hash);
        // SAFETY: `locate` gives a whole line within `payload_len`, and this function requires that
        // many bytes to be readable. A byte array needs no alignment.
        kernel.bloom_test(unsafe { &*payload.add(offset).cast() }, lanes, picks)
    }

    pub fn insert(&self, kernel: Kernel, payload: &mut [u8], hashes: &[KeyHash]) {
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
        // SAFETY: `Work::run` requires a CPU that supports `L`, which is all that `bloom_set`
        // needs.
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
            // SAFETY: `insert` checked the payload's length, `locate` gives a whole line inside it,
            // and the payload is borrowed exclusively. `Work::run` requires a CPU that supports
            // `L`.
            unsafe { L::bloom_set(&mut *payload.add(offset).cast(), lanes, picks) };
        }
    }
}
