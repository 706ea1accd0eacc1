//! Solves the equations of a compact filter with AVX2. To add two equations is to XOR them.

use std::arch::x86_64::*;

use super::{Equation, EquationBatch};

const VECTORS: usize = EquationBatch::LEN / 8;

/// One 32-bit field of every equation in a batch.
type Field = [__m256i; VECTORS];

/// Reads plain data as vectors.
#[inline(always)]
fn to_vectors<const WORDS: usize, const N: usize>(words: &[u32; WORDS]) -> [__m256i; N] {
    const { assert!(WORDS == 8 * N) };
    // SAFETY: the sizes match, the read allows any alignment, and any bits make a vector.
    unsafe { std::mem::transmute_copy(words) }
}

#[inline(always)]
fn to_words<const WORDS: usize, const N: usize>(vectors: &[__m256i; N]) -> [u32; WORDS] {
    const { assert!(WORDS == 8 * N) };
    // SAFETY: the sizes match, and any bits make a word.
    unsafe { std::mem::transmute_copy(vectors) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(word: u32) -> __m256i {
    _mm256_set1_epi32(word as i32)
}

/// All ones in each lane of `words` that has none of `bits`.
#[inline]
#[target_feature(enable = "avx2")]
fn lacks(words: __m256i, bits: __m256i) -> __m256i {
    _mm256_cmpeq_epi32(_mm256_and_si256(words, bits), _mm256_setzero_si256())
}

/// XORs `addend` into each lane of `words` where `skip` is zero.
#[inline]
#[target_feature(enable = "avx2")]
fn add_unless(skip: __m256i, words: &mut __m256i, addend: __m256i) {
    *words = _mm256_xor_si256(*words, _mm256_andnot_si256(skip, addend));
}

/// [`Lanes::reduce`](super::Lanes::reduce).
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn reduce(batch: &mut EquationBatch, rows: &[Equation; 32]) {
    let mut free = clear_taken_slots(batch, rows);

    // Each free slot goes to the first equation that has it, which is then added to all that have
    // it. They all started at this slot or before, so none reaches more than 32 slots from here.
    // The equation cancels itself, which keeps it out of the later steps, so it is saved.
    let mut saved = EquationBatch::EMPTY;
    while free != 0 {
        let slot = free.trailing_zeros();
        free &= free - 1;
        let mut here: Field = to_vectors(&batch.here);
        let mut skips = here;
        let mut lacking = 0;
        for (vector, skip) in skips.iter_mut().enumerate() {
            *skip = lacks(*skip, splat(1 << slot));
            lacking |= (_mm256_movemask_ps(_mm256_castsi256_ps(*skip)) as u64) << (8 * vector);
        }
        let first = lacking.trailing_ones() as usize;
        if first >= EquationBatch::LEN {
            continue;
        }
        saved.set(first, batch.get(first));
        let mut next: Field = to_vectors(&batch.next);
        let mut fingerprints: Field = to_vectors(&batch.fingerprints);
        for (vector, &skip) in skips.iter().enumerate() {
            add_unless(skip, &mut here[vector], splat(batch.here[first]));
            add_unless(skip, &mut next[vector], splat(batch.next[first]));
            add_unless(skip, &mut fingerprints[vector], splat(batch.fingerprints[first]));
        }
        batch.here = to_words(&here);
        batch.next = to_words(&next);
        batch.fingerprints = to_words(&fingerprints);
    }

    // The other equations now lie wholly in the next block.
    let mut next: Field = to_vectors(&batch.next);
    let mut fingerprints: Field = to_vectors(&batch.fingerprints);
    clear_first_slots::<0>(&mut next, &mut fingerprints);
    clear_first_slots::<1>(&mut next, &mut fingerprints);
    clear_first_slots::<2>(&mut next, &mut fingerprints);
    clear_first_slots::<3>(&mut next, &mut fingerprints);
    clear_first_slots::<{ VECTORS - 1 }>(&mut next, &mut fingerprints);

    let saved_next: Field = to_vectors(&saved.next);
    let saved_fingerprints: Field = to_vectors(&saved.fingerprints);
    for vector in 0..VECTORS {
        next[vector] = _mm256_or_si256(next[vector], saved_next[vector]);
        fingerprints[vector] = _mm256_or_si256(fingerprints[vector], saved_fingerprints[vector]);
    }
    batch.here = saved.here;
    batch.next = to_words(&next);
    batch.fingerprints = to_words(&fingerprints);
}

/// Adds each row to the equations that have the slot where it starts. Returns the slots where no
/// row starts, which are the only ones that the equations still have in this block.
#[inline]
#[target_feature(enable = "avx2")]
fn clear_taken_slots(batch: &mut EquationBatch, rows: &[Equation; 32]) -> u32 {
    let mut here: Field = to_vectors(&batch.here);
    let mut fingerprints: Field = to_vectors(&batch.fingerprints);
    let mut taken = 0;
    for (slot, row) in rows.iter().enumerate() {
        debug_assert!(row.slots.leading_zeros() as usize >= slot);
        taken |= (row.slots & 1) << slot;
        for (here, fingerprints) in here.iter_mut().zip(&mut fingerprints) {
            let skip = lacks(*here, splat(1 << slot));
            add_unless(skip, here, splat(row.slots << slot));
            add_unless(skip, fingerprints, splat(row.fingerprint));
        }
    }
    batch.here = to_words(&here);
    batch.fingerprints = to_words(&fingerprints);
    !taken
}

/// Adds each equation of vector `V` to the later equations that have its first slot. `V` is a
/// constant so that the vectors can stay in registers.
#[inline]
#[target_feature(enable = "avx2")]
fn clear_first_slots<const V: usize>(slots: &mut Field, fingerprints: &mut Field) {
    let zero = _mm256_setzero_si256();
    let (mut own_slots, mut own_fingerprints) = (slots[V], fingerprints[V]);
    for lane in 0..8 {
        let added_slots = _mm256_permutevar8x32_epi32(own_slots, splat(lane));
        let added_fingerprint = _mm256_permutevar8x32_epi32(own_fingerprints, splat(lane));
        let first_slot = _mm256_and_si256(added_slots, _mm256_sub_epi32(zero, added_slots));
        let later = _mm256_cmpgt_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), splat(lane));
        let skip = lacks(_mm256_and_si256(own_slots, later), first_slot);
        add_unless(skip, &mut own_slots, added_slots);
        add_unless(skip, &mut own_fingerprints, added_fingerprint);
        for vector in V + 1..VECTORS {
            let skip = lacks(slots[vector], first_slot);
            add_unless(skip, &mut slots[vector], added_slots);
            add_unless(skip, &mut fingerprints[vector], added_fingerprint);
        }
    }
    (slots[V], fingerprints[V]) = (own_slots, own_fingerprints);
}

/// [`Lanes::solve_block`](super::Lanes::solve_block), sixteen columns at a time.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn solve_block(rows: &[Equation; 32], columns: usize, words: &mut [u32; 32]) {
    let groups = words.as_chunks_mut::<16>().0;
    for (group, words) in groups.iter_mut().enumerate().take(columns.div_ceil(16)) {
        // The 32 slots solved last, in each column.
        let mut windows: [__m256i; 2] = to_vectors(words);
        let columns: [__m256i; 2] =
            to_vectors::<16, 2>(&std::array::from_fn(|column| (16 * group + column) as u32));
        for row in rows.iter().rev() {
            for (window, columns) in windows.iter_mut().zip(columns) {
                let known = parities(_mm256_and_si256(*window, splat(row.slots >> 1)));
                let sums = _mm256_srlv_epi32(splat(row.fingerprint), columns);
                let shifted = _mm256_add_epi32(*window, *window);
                let with_sums = _mm256_or_si256(shifted, _mm256_and_si256(sums, splat(1)));
                *window = _mm256_xor_si256(with_sums, known);
            }
        }
        *words = to_words(&windows);
    }
}

/// 1 in each lane that has an odd number of bits set, and 0 in the rest.
#[inline]
#[target_feature(enable = "avx2")]
fn parities(mut bits: __m256i) -> __m256i {
    let of_nibble =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0));
    bits = _mm256_xor_si256(bits, _mm256_srli_epi32::<16>(bits));
    bits = _mm256_xor_si256(bits, _mm256_srli_epi32::<8>(bits));
    bits = _mm256_xor_si256(bits, _mm256_srli_epi32::<4>(bits));
    _mm256_shuffle_epi8(of_nibble, _mm256_and_si256(bits, splat(15)))
}
