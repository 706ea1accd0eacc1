//! The compact layout: a bumped ribbon filter, after Dillinger, Hübschle-Schneider, Sanders and
//! Walzer.
//!
//! Each key is one linear equation over 32 adjacent slots, and the payload is a solution to them
//! all, one bit of each slot to a column. Slightly too many keys are offered, so that hardly a slot
//! is wasted, and those that do not fit are bumped to a smaller layer behind the first.

mod banding;
pub(crate) mod build;
pub(crate) mod shape;

use byteorder::{ByteOrder, LittleEndian};

use self::shape::CompactShape;
use super::hash::{KeyHash, Mixer, scale};
use super::kernel::{Lanes, prefetch};

/// The slots in a bucket, and in a key's equation.
const WIDTH: usize = 32;

/// By a bucket's two-bit code: its keys that start before this slot are bumped.
const THRESHOLDS: [usize; 4] = [0, 6, 14, WIDTH];

/// A probe reads eight columns at a time, and so up to this far past the last word.
pub(crate) const OVERREAD: usize = 28;

/// The first 64 fraction bits of the golden ratio, and of the square root of three.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const NEXT_LAYER: u64 = 0xbb67_ae85_84ca_a73b;

/// The slots that a key's equation adds up, from its start, and the sum that each column must give.
#[derive(Clone, Copy, Default)]
struct Equation {
    slots: u32,
    fingerprint: u32,
}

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

/// A key's equation, and the block where it starts. Another block follows that.
#[derive(Clone, Copy)]
pub(crate) struct CompactSpot {
    here: *const u8,
    slots: u64,
    fingerprint: u32,
    columns: u32,
}

impl CompactSpot {
    /// With no column, nothing is read.
    pub(crate) const PASSING: Self =
        Self { here: std::ptr::null(), slots: 0, fingerprint: 0, columns: 0 };

    /// # Safety
    /// The payload must be alive, with [`OVERREAD`] readable bytes after it, and the CPU must support `L`.
    #[inline(always)]
    pub(crate) unsafe fn passes<L: Lanes>(&self) -> bool {
        let (mut column, columns) = (0, self.columns as usize);
        while column < columns {
            // SAFETY: both blocks lie in the payload, and the caller vouches for the rest.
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
pub(crate) struct Compact {
    mixer: Mixer,
    shape: CompactShape,
}

impl Compact {
    pub(crate) fn new(shape: CompactShape, mixer: Mixer) -> Self {
        Self { mixer, shape }
    }

    /// Starts to load the code that [`locate`](Self::locate) will need.
    #[inline(always)]
    pub(crate) fn foresee(&self, payload: *const u8, hash: KeyHash) {
        let bucket = scale(self.mixer.mix(hash), self.shape.first_layer.into());
        prefetch(payload.wrapping_add(self.shape.codes_offset() + bucket / 4));
    }

    /// Starts to load the key's words. The codes are few enough to stay in a near cache, so a bumped
    /// key waits for little more than any other.
    ///
    /// # Safety
    /// `payload` must be the one that the shape was made for.
    #[inline(always)]
    pub(crate) unsafe fn locate(&self, payload: *const u8, hash: KeyHash) -> CompactSpot {
        let mut mixed = self.mixer.mix(hash);
        let mut start = start_of(mixed, self.shape.first_layer);
        // SAFETY: every start lies in one of the shape's buckets. The caller vouches for the rest.
        unsafe {
            if self.is_bumped(payload, start) {
                let Some(found) = self.follow_bump(payload, mixed) else {
                    return CompactSpot::PASSING;
                };
                (mixed, start) = found;
            }
        }
        let (equation, (word, columns)) = (Equation::of(mixed), self.shape.block(start / WIDTH));
        let here = payload.wrapping_add(4 * word);
        prefetch(here);
        prefetch(here.wrapping_add(4 * columns));
        prefetch(here.wrapping_add(4 * columns + OVERREAD + 3));
        CompactSpot {
            here,
            slots: u64::from(equation.slots) << (start % WIDTH),
            fingerprint: equation.fingerprint,
            columns: columns as u32,
        }
    }

    /// # Safety
    /// As for [`locate`](Self::locate), and `start` must lie in one of the shape's buckets.
    #[inline(always)]
    unsafe fn is_bumped(&self, payload: *const u8, start: usize) -> bool {
        let bucket = start / WIDTH;
        // SAFETY: the caller vouches that this bucket has a code.
        let codes = unsafe { *payload.add(self.shape.codes_offset() + bucket / 4) };
        start % WIDTH < THRESHOLDS[usize::from(codes >> (bucket % 4 * 2) & 3)]
    }

    /// The hash and start of a key that the first layer bumped. `None` if every layer did.
    ///
    /// # Safety
    /// As for [`locate`](Self::locate).
    #[inline]
    unsafe fn follow_bump(&self, payload: *const u8, mut mixed: u64) -> Option<(u64, usize)> {
        // SAFETY: the caller vouches for the payload.
        let whole = unsafe { std::slice::from_raw_parts(payload, self.shape.payload_len()) };
        let mut before = self.shape.first_layer as usize;
        for layer in whole[self.shape.layers_offset() + 4..].chunks_exact(4) {
            let buckets = LittleEndian::read_u32(layer);
            mixed = for_next_layer(mixed);
            let start = before * WIDTH + start_of(mixed, buckets);
            // SAFETY: no layer is empty, and together they make up the shape's buckets.
            if !unsafe { self.is_bumped(payload, start) } {
                return Some((mixed, start));
            }
            before += buckets as usize;
        }
        None
    }
}
