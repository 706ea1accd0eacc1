//! The portable kernel: branch-free loops over fixed arrays, which a compiler can vectorise.

use super::{BIT_PICKERS, Equation, LaneSet, Lanes, Work};

struct Portable;

// Beside other kernels this is the rare path, and inlining it would bloat every probe.
#[cfg_attr(any(target_arch = "x86_64", neon), inline(never))]
#[cfg_attr(not(any(target_arch = "x86_64", neon)), inline)]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    // SAFETY: this kernel needs no special instructions.
    unsafe { work.run::<Portable>() }
}

#[cfg_attr(any(target_arch = "x86_64", neon), inline(never))]
#[cfg_attr(not(any(target_arch = "x86_64", neon)), inline)]
pub(super) fn lone_bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
    // SAFETY: this kernel needs no special instructions.
    unsafe { Portable::bloom_test(line, lanes, picks) }
}

#[inline(always)]
fn bloom_bits(lanes: &LaneSet, picks: u32) -> [u32; 16] {
    let mut bits = lanes.0;
    for (lane, picker) in BIT_PICKERS.into_iter().enumerate() {
        let product = picks.wrapping_mul(picker);
        bits[lane] <<= product >> 27;
        bits[lane + 8] <<= (product >> 22) & 31;
    }
    bits
}

/// [`Lanes::solve_block`], four columns at a time.
#[inline(always)]
pub(super) fn solve_block(rows: &[Equation; 32], columns: usize, words: &mut [u32; 32]) {
    let groups = words.as_chunks_mut::<4>().0;
    for (group, words) in groups.iter_mut().enumerate().take(columns.div_ceil(4)) {
        // The 32 slots solved last, in each column.
        let mut windows = *words;
        for row in rows.iter().rev() {
            let sums = row.fingerprint >> (4 * group);
            for (column, window) in windows.iter_mut().enumerate() {
                *window <<= 1;
                *window |= ((*window & row.slots).count_ones() ^ (sums >> column)) & 1;
            }
        }
        *words = windows;
    }
}

impl Lanes for Portable {
    #[inline(always)]
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        let mut missing = 0;
        for (word, bit) in line.as_chunks().0.iter().zip(bloom_bits(lanes, picks)) {
            missing |= bit & !u32::from_le_bytes(*word);
        }
        missing == 0
    }

    #[inline(always)]
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32) {
        for (word, bit) in line.as_chunks_mut().0.iter_mut().zip(bloom_bits(lanes, picks)) {
            *word = (u32::from_le_bytes(*word) | bit).to_le_bytes();
        }
    }

    #[inline(always)]
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32 {
        let mut sums = 0;
        for (column, (here, next)) in here.as_chunks().0.iter().zip(next.as_chunks().0).enumerate()
        {
            let chosen = (u32::from_le_bytes(*here) & slots as u32)
                ^ (u32::from_le_bytes(*next) & (slots >> 32) as u32);
            sums |= (chosen.count_ones() & 1) << column;
        }
        sums
    }
}
