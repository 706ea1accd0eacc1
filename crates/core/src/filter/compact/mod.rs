//! The compact layout: a bumped ribbon filter, after Dillinger, Hübschle-Schneider, Sanders and
//! Walzer.
//!
//! Each key is one linear equation over 32 adjacent slots, and the payload is a solution to all the
//! equations. A slot has one bit in each column, and each column halves the false-positive rate.
//! Slots are grouped in buckets of 32. A layer is given slightly more keys than it has slots, so
//! that hardly a slot is wasted. The keys that do not fit are "bumped": moved to the next, smaller
//! layer.

mod banding;
pub mod build;
pub mod shape;

use byteorder::{ByteOrder, LittleEndian};

use self::shape::CompactShape;
use super::hash::{KeyHash, Mixer, scale};
use super::kernel::{Equation, Lanes, prefetch};

/// The slots in a bucket, and in a key's equation.
const WIDTH: usize = 32;

/// Indexed by a bucket's two-bit code. The bucket's keys that start before this slot are bumped.
const THRESHOLDS: [usize; 4] = [0, 6, 14, WIDTH];

/// A probe reads eight columns at a time, and so up to this far past the last word.
pub const OVERREAD: usize = 28;

/// The first 64 fraction bits of the golden ratio, and of the square root of three.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const NEXT_LAYER: u64 = 0xbb67_ae85_84ca_a73b;

impl Equation {
    #[inline(always)]
    fn of(mixed: u64) -> Self {
        let product = u128::from(mixed) * u128::from(SPREAD);
        let folded = product as u64 ^ (product >> 64) as u64;
        Self { slots: folded as u32 | 1, fingerprint: (folded >> 32) as u32 }
    }
}

/// Where a key's equation starts, within a layer of this many buckets.
#[inline(always)]
fn start_of(mixed: u64, buckets: u32) -> usize {
    scale(mixed, u64::from(buckets) * WIDTH as u64)
}

#[inline(always)]
fn for_next_layer(mixed: u64) -> u64 {
    mixed.rotate_left(32).wrapping_mul(NEXT_LAYER)
}

/// The first half of a probe: a key's equation, and a pointer to the block of 32 slots in which it
/// starts. The equation continues into the next block.
#[derive(Clone, Copy)]
pub struct CompactLocation {
    here: *const u8,
    slots: u64,
    fingerprint: u32,
    columns: u32,
}

impl CompactLocation {
    /// Passes every key. It has no columns, so its null pointer is never read.
    pub const PASSING: Self = Self { here: std::ptr::null(), slots: 0, fingerprint: 0, columns: 0 };

    /// Whether the filter may hold the key.
    ///
    /// # Safety
    /// The payload must be alive, with [`OVERREAD`] readable bytes after it, and the CPU must
    /// support `L`.
    #[inline(always)]
    pub unsafe fn passes<L: Lanes>(&self) -> bool {
        let (mut column, columns) = (0, self.columns as usize);
        debug_assert!(columns <= 32 && (columns == 0 || !self.here.is_null()));
        while column < columns {
            // SAFETY: `locate` found this block and the next inside the payload. Each read starts
            // at a word of one of them, so it ends at most `OVERREAD` bytes past the payload. This
            // function requires those bytes to be readable, and a CPU that supports `L`.
            let sums = unsafe {
                let here = self.here.add(4 * column);
                L::column_sums(&*here.cast(), &*here.add(4 * columns).cast(), self.slots)
            };
            let in_use = (1 << (columns - column).min(8)) - 1;
            if (sums ^ (self.fingerprint >> column)) & in_use != 0 {
                return false;
            }
            column += 8;
        }
        true
    }
}

/// Finds a key's words in a payload.
#[derive(Clone, Copy, Debug)]
pub struct Compact {
    mixer: Mixer,
    shape: CompactShape,
}

impl Compact {
    pub fn new(shape: CompactShape, mixer: Mixer) -> Self {
        Self { mixer, shape }
    }

    pub fn payload_len(&self) -> usize {
        self.shape.payload_len()
    }

    /// Starts to load the code that [`locate`](Self::locate) will need.
    #[inline(always)]
    pub fn prefetch(&self, payload: *const u8, hash: KeyHash) {
        let bucket = scale(self.mixer.mix(hash), self.shape.first_layer.into());
        prefetch(payload.wrapping_add(self.shape.codes_offset() + bucket / 4));
    }

    /// Finds the key's words, and prefetches them. The buckets' codes are small enough to stay in a
    /// CPU cache, so a bumped key takes little longer than any other.
    ///
    /// # Safety
    /// `payload` must point to the live payload that this shape was built with or parsed from.
    #[inline(always)]
    pub unsafe fn locate(&self, payload: *const u8, hash: KeyHash) -> CompactLocation {
        debug_assert!(!payload.is_null());
        let mut mixed = self.mixer.mix(hash);
        let mut start = start_of(mixed, self.shape.first_layer);
        // SAFETY: `start_of` gives a slot of the first layer, so it is in one of the shape's
        // buckets. Both calls need the same of `payload` as this function does.
        unsafe {
            if self.is_bumped(payload, start) {
                let Some(found) = self.follow_bump(payload, mixed) else {
                    return CompactLocation::PASSING;
                };
                (mixed, start) = found;
            }
        }
        let (equation, (word, columns)) = (Equation::of(mixed), self.shape.block(start / WIDTH));
        debug_assert!(start / WIDTH + 1 < self.shape.blocks());
        debug_assert!(word + 2 * columns <= self.shape.words() as usize);
        let here = payload.wrapping_add(4 * word);
        prefetch(here);
        prefetch(here.wrapping_add(4 * columns));
        prefetch(here.wrapping_add(4 * columns + OVERREAD + 3));
        CompactLocation {
            here,
            slots: u64::from(equation.slots) << (start % WIDTH),
            fingerprint: equation.fingerprint,
            columns: columns as u32,
        }
    }

    /// Whether a key that starts at this slot was moved to the next layer.
    ///
    /// # Safety
    /// `payload` must point to this shape's live payload, and `start` must be in one of its
    /// buckets.
    #[inline(always)]
    unsafe fn is_bumped(&self, payload: *const u8, start: usize) -> bool {
        let bucket = start / WIDTH;
        debug_assert!(self.shape.codes_offset() + bucket / 4 < self.shape.layers_offset());
        // SAFETY: the payload has a code for each of the shape's buckets, and this function
        // requires `start` to be in one of them.
        let codes = unsafe { *payload.add(self.shape.codes_offset() + bucket / 4) };
        start % WIDTH < THRESHOLDS[usize::from(codes >> (bucket % 4 * 2) & 3)]
    }

    /// The hash and start of a key that the first layer bumped. `None` if every layer did.
    ///
    /// # Safety
    /// `payload` must point to this shape's live payload.
    #[inline]
    unsafe fn follow_bump(&self, payload: *const u8, mut mixed: u64) -> Option<(u64, usize)> {
        debug_assert!(!payload.is_null());
        // SAFETY: this function requires the shape's payload, which has `payload_len` bytes and is
        // never written after it is built.
        let whole = unsafe { std::slice::from_raw_parts(payload, self.shape.payload_len()) };
        let mut before = self.shape.first_layer as usize;
        for layer in whole[self.shape.layers_offset() + 4..].chunks_exact(4) {
            let buckets = LittleEndian::read_u32(layer);
            mixed = for_next_layer(mixed);
            let start = before * WIDTH + start_of(mixed, buckets);
            // SAFETY: `start` is in this layer, and `CompactShape::new` checked that no layer is
            // empty and that the layers add up to the shape's buckets.
            if !unsafe { self.is_bumped(payload, start) } {
                return Some((mixed, start));
            }
            before += buckets as usize;
        }
        None
    }
}
