//! The AVX-512 kernel. It uses rotates and three-input logic on 256-bit vectors: 512-bit ones lower
//! the clock of many Intel cores, which would slow the database code around each probe.

use std::arch::x86_64::*;

use super::avx2::{self, Avx2, bloom_products, halves, set_bits};
use super::{BIT_PICKERS, Equation, EquationBatch, LaneSet, Lanes, Work, avx2_equations};

struct Avx512;

pub(super) fn is_supported() -> bool {
    avx2::is_supported()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512f,avx512vl")]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    // SAFETY: this function runs only where its target features are present.
    unsafe { work.run::<Avx512>() }
}

/// `bloom_test`, for code that is not compiled for AVX-512. Intrinsics could not be inlined there,
/// and a call costs a fifth of a lone probe. Only registers above 15 are used, so the caller's SSE
/// code needs no `vzeroupper`.
///
/// # Safety
/// The CPU must have AVX-512F and AVX-512VL.
#[inline(always)]
pub(super) unsafe fn lone_bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
    const A_OR_NOT_B_AND_C: i32 = 0xf0 | (!0xcc & 0xaa);
    debug_assert!(is_supported());
    let missing: u32;
    // SAFETY: this function requires AVX-512. The assembly reads only `BIT_PICKERS`, `line` and
    // `lanes`, each within its length, and declares every register that it changes.
    unsafe {
        std::arch::asm!(
            "vpbroadcastd ymm16, {picks:e}",
            "vpmulld ymm16, ymm16, [{pickers}]",
            "vpsrld ymm17, ymm16, 27",
            "vpsrld ymm16, ymm16, 22",
            "vmovdqu32 ymm18, [{line}]",
            "vmovdqu32 ymm19, [{line} + 32]",
            "vprorvd ymm18, ymm18, ymm17",
            "vprorvd ymm19, ymm19, ymm16",
            "vpandnd ymm18, ymm18, [{lanes}]",
            "vpternlogd ymm18, ymm19, [{lanes} + 32], {logic}",
            "vptestmd k1, ymm18, ymm18",
            "kmovw {missing:e}, k1",
            picks = in(reg) picks,
            pickers = in(reg) &BIT_PICKERS,
            line = in(reg) line,
            lanes = in(reg) lanes,
            logic = const A_OR_NOT_B_AND_C,
            missing = lateout(reg) missing,
            out("zmm16") _, out("zmm17") _, out("zmm18") _, out("zmm19") _, out("k1") _,
            options(readonly, nostack, preserves_flags),
        );
    }
    missing == 0
}

/// The mask of a key's bits in its cache line.
///
/// # Safety
/// The CPU must have AVX2, AVX-512F and AVX-512VL.
#[inline(always)]
unsafe fn bloom_bits(lanes: &LaneSet, picks: u32) -> [__m256i; 2] {
    debug_assert!(is_supported());
    let [low, high] = halves(lanes);
    // SAFETY: these instructions need only AVX2 and AVX-512, which this function requires.
    unsafe {
        let products = bloom_products(picks);
        // A rotate uses only the low five bits of its count, which saves a mask.
        [
            _mm256_rolv_epi32(low, _mm256_srli_epi32::<27>(products)),
            _mm256_rolv_epi32(high, _mm256_srli_epi32::<22>(products)),
        ]
    }
}

impl Lanes for Avx512 {
    #[inline(always)]
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        const A_OR_B_AND_NOT_C: i32 = 0xf0 | (0xcc & !0xaa);
        let [low, high] = halves(line);
        // SAFETY: these instructions need only AVX2 and AVX-512, which `Lanes` requires of the
        // caller.
        unsafe {
            let bits = bloom_bits(lanes, picks);
            let missing = _mm256_ternarylogic_epi32::<A_OR_B_AND_NOT_C>(
                _mm256_andnot_si256(low, bits[0]),
                bits[1],
                high,
            );
            _mm256_testz_si256(missing, missing) != 0
        }
    }

    #[inline(always)]
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32) {
        // SAFETY: both functions need only AVX2 and AVX-512, which `Lanes` requires of the caller.
        unsafe { set_bits(line, bloom_bits(lanes, picks)) }
    }

    #[inline(always)]
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32 {
        // Compiled for AVX-512, the AVX2 steps merge into three-input logic.
        // SAFETY: this kernel is chosen only for a CPU that has AVX2 as well.
        unsafe { Avx2::column_sums(here, next, slots) }
    }

    const REDUCES: bool = true;

    #[inline(always)]
    unsafe fn reduce(batch: &mut EquationBatch, rows: &[Equation; 32]) {
        // SAFETY: this kernel is chosen only for a CPU that has AVX2 as well.
        unsafe { avx2_equations::reduce(batch, rows) }
    }

    #[inline(always)]
    unsafe fn solve_block(rows: &[Equation; 32], columns: usize, words: &mut [u32; 32]) {
        // SAFETY: this kernel is chosen only for a CPU that has AVX2 as well.
        unsafe { avx2_equations::solve_block(rows, columns, words) }
    }
}
