//! The range layout: binary tries of the keys, pruned to fit a size.
//!
//! Every key lies under some leaf, so a range that overlaps no leaf has no key. A trie stores the
//! bits up to where keys differ, and only a few more. So it spends little on shared prefixes, and
//! suits any distribution of keys. Each trie covers a chunk of consecutive keys. A directory finds
//! the chunk by its anchor, which is a prefix of its first key.

mod alphabet;
pub mod build;
mod pruning;
pub mod span;
mod trie;

use byteorder::{ByteOrder, LittleEndian};

use self::alphabet::{Alphabet, MOST_WORDS};
use self::span::Span;
use self::trie::Trie;
use super::aligned::CACHE_LINE;
use super::kernel::prefetch;
use super::word::word_at;

pub const BITS_PER_KEY: std::ops::RangeInclusive<f64> = 4.0..=64.0;

/// A directory entry is two 32-bit offsets: that of a chunk's anchor, and that of the chunk.
const ENTRY_LEN: usize = 8;

/// A payload's directory, known to point only inside it.
#[derive(Clone, Copy)]
pub struct Directory {
    pub chunks: usize,
}

/// The bytes between two entries' offsets. `field` is 0 for an anchor, and 4 for a chunk.
#[inline(always)]
fn part(payload: &[u8], entry: usize, field: usize) -> &[u8] {
    &payload[offset(payload, entry, field)..offset(payload, entry + 1, field)]
}

#[inline(always)]
fn offset(payload: &[u8], entry: usize, field: usize) -> usize {
    LittleEndian::read_u32(&payload[entry * ENTRY_LEN + field..]) as usize
}

impl Directory {
    pub fn parse(chunks: u32, payload: &[u8]) -> Option<Self> {
        let chunks = chunks as usize;
        let len =
            chunks.checked_add(1)?.checked_mul(ENTRY_LEN).filter(|&it| it <= payload.len())?;
        let offsets = |field| (0..=chunks).map(move |entry| offset(payload, entry, field));
        let in_order = [len].into_iter().chain(offsets(0)).chain(offsets(4)).is_sorted();
        (in_order && offset(payload, chunks, 4) == payload.len()).then_some(Self { chunks })
    }

    /// Returns false only if the filter has no key in the span. `payload` must be the one that this
    /// directory was parsed from or built with.
    pub fn meets(self, payload: &[u8], span: Span<'_>) -> bool {
        let shared = &payload[(self.chunks + 1) * ENTRY_LEN..offset(payload, 0, 0)];
        let Some(span) = span.after(shared) else { return false };
        let (head, mut first, mut among) = (word_at(span.first, 0), 0, self.chunks);
        while among > 1 {
            let middle = first + among / 2;
            let (start, end) = (offset(payload, middle, 0), offset(payload, middle + 1, 0));
            // Loading past a short anchor and masking it spares a branch that would be mispredicted.
            let other =
                word_at(payload, start) & !u64::MAX.unbounded_shr(8 * (end - start).min(8) as u32);
            let before =
                if other == head { payload[start..end] <= *span.first } else { other < head };
            first = std::hint::select_unpredictable(before, middle, first);
            among -= among / 2;
        }
        let anchors = (first..self.chunks).map(|chunk| (chunk, part(payload, chunk, 0)));
        anchors.take_while(|(_, anchor)| span.reaches(anchor)).any(|(chunk, anchor)| {
            chunk_meets(part(payload, chunk, 4), shared.len(), anchor, span).unwrap_or(true)
        })
    }
}

/// Whether the chunk may have a key in the span, or `None` if the chunk is malformed. The `shared`
/// bytes that every key starts with have been removed from the span and the anchor.
fn chunk_meets(chunk: &[u8], shared: usize, anchor: &[u8], span: Span<'_>) -> Option<bool> {
    chunk.iter().step_by(CACHE_LINE).take(16).for_each(|line| prefetch(line));
    let (&[depth, alphabet, leaf_bits], bytes) = chunk.split_first_chunk()?;
    let (alphabet, prefix) =
        (Alphabet::numbered(alphabet)?, anchor.get(..usize::from(depth).checked_sub(shared)?)?);
    let Some(Span { first, last }) = span.after(prefix) else { return Some(false) };
    let [low, high] = &mut [[0; MOST_WORDS]; 2];
    let low = (!first.is_empty()).then(|| alphabet.encode(first, false, low));
    let high = (!last.is_empty()).then(|| alphabet.encode(last, true, high));
    Some(Trie { bytes, leaf_bits: leaf_bits.into() }.meets(low, high))
}
