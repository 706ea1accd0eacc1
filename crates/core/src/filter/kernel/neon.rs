//! The NEON kernel: a cache line is four 128-bit vectors. Every aarch64 CPU has these instructions.

use std::arch::aarch64::*;

use super::{BIT_PICKERS, LaneSet, Lanes, Work};

pub(super) struct Neon;

#[inline]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    // SAFETY: this file is compiled only for targets that have NEON.
    unsafe { work.run::<Neon>() }
}

/// Reads plain data as vectors.
#[inline(always)]
fn vectors<T: Copy, const N: usize>(data: &T) -> [uint32x4_t; N] {
    const { assert!(size_of::<T>() == 16 * N) };
    // SAFETY: the sizes match, the read allows any alignment, and any bits make a vector.
    unsafe { std::mem::transmute_copy(data) }
}

#[inline]
#[target_feature(enable = "neon")]
fn bloom_bits(lanes: &LaneSet, picks: u32) -> [uint32x4_t; 4] {
    let ([a, b, c, d], [low, high]) = (vectors(lanes), vectors(&BIT_PICKERS));
    let (low, high) = (vmulq_n_u32(low, picks), vmulq_n_u32(high, picks));
    let shift =
        |lanes, products| vshlq_u32(lanes, vreinterpretq_s32_u32(vshrq_n_u32::<27>(products)));
    [
        shift(a, low),
        shift(b, high),
        shift(c, vshlq_n_u32::<5>(low)),
        shift(d, vshlq_n_u32::<5>(high)),
    ]
}

/// Each lane's parity, times its weight.
#[inline]
#[target_feature(enable = "neon")]
fn parities(here: uint32x4_t, next: uint32x4_t, slots: u64, weights: uint32x4_t) -> uint32x4_t {
    let chosen = veorq_u32(
        vandq_u32(here, vdupq_n_u32(slots as u32)),
        vandq_u32(next, vdupq_n_u32((slots >> 32) as u32)),
    );
    let ones = vpaddlq_u16(vpaddlq_u8(vcntq_u8(vreinterpretq_u8_u32(chosen))));
    vandq_u32(vtstq_u32(ones, vdupq_n_u32(1)), weights)
}

impl Lanes for Neon {
    #[inline(always)]
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        // SAFETY: these instructions need only NEON, and this file is compiled only for targets
        // that have it.
        unsafe {
            let mut missing = vdupq_n_u32(0);
            for (bits, words) in bloom_bits(lanes, picks).into_iter().zip(vectors::<_, 4>(line)) {
                missing = vorrq_u32(missing, vbicq_u32(bits, words));
            }
            vmaxvq_u32(missing) == 0
        }
    }

    #[inline(always)]
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32) {
        let mut words = vectors::<_, 4>(line);
        // SAFETY: this file is compiled only for targets that have NEON. Four vectors are 64 bytes,
        // and any bits are valid bytes.
        unsafe {
            for (word, bits) in words.iter_mut().zip(bloom_bits(lanes, picks)) {
                *word = vorrq_u32(*word, bits);
            }
            *line = std::mem::transmute::<[uint32x4_t; 4], [u8; 64]>(words);
        }
    }

    #[inline(always)]
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32 {
        let (here, next) = (vectors::<_, 2>(here), vectors::<_, 2>(next));
        let weights = vectors::<_, 2>(&[1u32, 2, 4, 8, 16, 32, 64, 128]);
        // SAFETY: these instructions need only NEON, and this file is compiled only for targets
        // that have it.
        unsafe {
            let low = parities(here[0], next[0], slots, weights[0]);
            vaddvq_u32(vorrq_u32(low, parities(here[1], next[1], slots, weights[1])))
        }
    }
}
