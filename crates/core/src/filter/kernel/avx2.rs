//! The AVX2 kernel: a cache line is two 256-bit vectors.

use std::arch::x86_64::*;

use super::{BIT_PICKERS, Equation, EquationBatch, LaneSet, Lanes, Work, avx2_equations};

pub(super) struct Avx2;

pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    // SAFETY: this function runs only where its target features are present.
    unsafe { work.run::<Avx2>() }
}

#[target_feature(enable = "avx2")]
pub(super) fn lone_bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
    // SAFETY: this function runs only where AVX2 is present.
    unsafe { Avx2::bloom_test(line, lanes, picks) }
}

/// Reads 64 bytes of plain data as two vectors.
#[inline(always)]
pub(super) fn halves<T: Copy>(line: &T) -> [__m256i; 2] {
    const { assert!(size_of::<T>() == 64) };
    // SAFETY: the sizes match, the read allows any alignment, and any bits make a vector.
    unsafe { std::mem::transmute_copy(line) }
}

/// Multiplies `picks` by each of the `BIT_PICKERS`.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
pub(super) unsafe fn bloom_products(picks: u32) -> __m256i {
    debug_assert!(is_supported());
    // SAFETY: this function requires AVX2. The load reads the 32 bytes of `BIT_PICKERS`, at any
    // alignment.
    unsafe {
        _mm256_mullo_epi32(
            _mm256_set1_epi32(picks as i32),
            _mm256_loadu_si256(BIT_PICKERS.as_ptr().cast()),
        )
    }
}

/// ORs `bits` into the line.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
pub(super) unsafe fn set_bits(line: &mut [u8; 64], bits: [__m256i; 2]) {
    debug_assert!(is_supported());
    let [low, high] = halves(line);
    // SAFETY: this function requires AVX2. Two vectors are 64 bytes, and any bits are valid bytes.
    *line = unsafe {
        std::mem::transmute::<[__m256i; 2], [u8; 64]>([
            _mm256_or_si256(low, bits[0]),
            _mm256_or_si256(high, bits[1]),
        ])
    };
}

/// The mask of a key's bits in its cache line.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
unsafe fn bloom_bits(lanes: &LaneSet, picks: u32) -> [__m256i; 2] {
    let [low, high] = halves(lanes);
    // SAFETY: these instructions need only AVX2, which this function requires.
    unsafe {
        let products = bloom_products(picks);
        let second = _mm256_and_si256(_mm256_srli_epi32::<22>(products), _mm256_set1_epi32(31));
        [_mm256_sllv_epi32(low, _mm256_srli_epi32::<27>(products)), _mm256_sllv_epi32(high, second)]
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        let [low, high] = halves(line);
        // SAFETY: these instructions need only AVX2, which `Lanes` requires of the caller.
        unsafe {
            let bits = bloom_bits(lanes, picks);
            let missing = _mm256_or_si256(
                _mm256_andnot_si256(low, bits[0]),
                _mm256_andnot_si256(high, bits[1]),
            );
            _mm256_testz_si256(missing, missing) != 0
        }
    }

    #[inline(always)]
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32) {
        // SAFETY: both functions need only AVX2, which `Lanes` requires of the caller.
        unsafe { set_bits(line, bloom_bits(lanes, picks)) }
    }

    #[inline(always)]
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32 {
        debug_assert!(is_supported());
        // SAFETY: `Lanes` requires AVX2 of the caller. Each load reads one 32-byte array, at any
        // alignment.
        unsafe {
            let here = _mm256_loadu_si256(here.as_ptr().cast());
            let next = _mm256_loadu_si256(next.as_ptr().cast());
            let mut bits = _mm256_xor_si256(
                _mm256_and_si256(here, _mm256_set1_epi32(slots as i32)),
                _mm256_and_si256(next, _mm256_set1_epi32((slots >> 32) as i32)),
            );
            // Folds each lane's parity into its sign.
            bits = _mm256_xor_si256(bits, _mm256_slli_epi32::<16>(bits));
            bits = _mm256_xor_si256(bits, _mm256_slli_epi32::<8>(bits));
            bits = _mm256_xor_si256(bits, _mm256_slli_epi32::<4>(bits));
            bits = _mm256_xor_si256(bits, _mm256_slli_epi32::<2>(bits));
            bits = _mm256_xor_si256(bits, _mm256_slli_epi32::<1>(bits));
            _mm256_movemask_ps(_mm256_castsi256_ps(bits)) as u32
        }
    }

    const REDUCES: bool = true;

    #[inline(always)]
    unsafe fn reduce(batch: &mut EquationBatch, rows: &[Equation; 32]) {
        // SAFETY: the function needs only AVX2, which `Lanes` requires of the caller.
        unsafe { avx2_equations::reduce(batch, rows) }
    }

    #[inline(always)]
    unsafe fn solve_block(rows: &[Equation; 32], columns: usize, words: &mut [u32; 32]) {
        // SAFETY: the function needs only AVX2, which `Lanes` requires of the caller.
        unsafe { avx2_equations::solve_block(rows, columns, words) }
    }
}
