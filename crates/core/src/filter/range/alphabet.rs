//! Encodes keys as strings of bits that sort in the same order. Text uses few distinct bytes, so it
//! is encoded in a smaller alphabet, with fewer bits for each byte.

use super::span::LONGEST;
use crate::filter::word::word_at;

/// Each alphabet is two inclusive ranges of bytes, and its size is a power of two. The smallest
/// come first.
const ALPHABETS: [[[u8; 2]; 2]; 6] = [
    [*b"09", *b"af"],
    [*b"09", *b"AF"],
    [*b",:", *b"__"],
    [*b" ?", *b"_~"],
    [[0, 0], [1, 0x7f]],
    [[0, 0], [1, 0xff]],
];

/// For each alphabet, how many of its bytes are less than each of 0 to 256.
static RANKS: [[u16; 257]; ALPHABETS.len()] = {
    let (mut ranks, mut cell) = ([[0; 257]; ALPHABETS.len()], 0);
    while cell < 256 * ALPHABETS.len() {
        let (id, byte) = (cell / 256, cell % 256);
        ranks[id][byte + 1] = ranks[id][byte] + has(id, byte as u8) as u16;
        cell += 1;
    }
    ranks
};

const fn has(id: usize, byte: u8) -> bool {
    let [[a, b], [c, d]] = ALPHABETS[id];
    (a <= byte && byte <= b) || (c <= byte && byte <= d)
}

/// The words that the longest key takes.
pub(super) const MOST_WORDS: usize = LONGEST / 8 + 1;

#[derive(Clone, Copy)]
pub(super) struct Alphabet(u8);

/// An endless string of bits: those of `words`, and then those of `fill` for ever.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    words: &'a [u64],
    fill: u64,
}

impl Alphabet {
    pub(super) fn numbered(id: u8) -> Option<Self> {
        (usize::from(id) < ALPHABETS.len()).then_some(Self(id))
    }

    pub(super) fn number(self) -> u8 {
        self.0
    }

    /// The smallest alphabet that has every byte which is `used`.
    pub(super) fn with(used: &[bool; 256]) -> Self {
        let fits = |&id: &usize| (0..=255).all(|byte| has(id, byte) || !used[usize::from(byte)]);
        Self((0..ALPHABETS.len()).find(fits).expect("the last has every byte") as u8)
    }

    /// How many bits encode one byte.
    pub(super) fn width(self) -> usize {
        RANKS[usize::from(self.0)][256].ilog2() as usize
    }

    /// Encodes a key or a bound. The result is at most the encoding of any key from `bytes` on.
    /// With `upper`, it is at least the encoding of any key that is less than `bytes` or starts
    /// with it. `words` must have room for `bytes.len() / 8 + 1` words.
    #[inline]
    pub(super) fn encode<'w>(self, bytes: &[u8], upper: bool, words: &'w mut [u64]) -> Bits<'w> {
        let (ranks, width) = (&RANKS[usize::from(self.0)], self.width());
        let (mut pending, mut held, mut full, mut ones) = (0u128, 0, 0, upper);
        if width == 8 {
            full = bytes.len() / 8;
            words[..full].iter_mut().zip(0..).for_each(|(word, at)| *word = word_at(bytes, 8 * at));
        }
        for &byte in &bytes[8 * full..] {
            let [below, through] = [0, 1].map(|more| ranks[usize::from(byte) + more]);
            // A byte outside the alphabet is rounded towards the inside of the range, and the bytes
            // after it are ignored.
            let rank = if upper { through.wrapping_sub(1) } else { below };
            if rank >> width != 0 {
                ones = !upper;
                break;
            }
            (pending, held) = (pending << width | u128::from(rank), held + width);
            if held >= 64 {
                held -= 64;
                (words[full], full) = ((pending >> held) as u64, full + 1);
            }
            if below == through {
                break;
            }
        }
        let fill = if ones { u64::MAX } else { 0 };
        words[full] = (pending << (64 - held)) as u64 | fill >> held;
        Bits { words: &words[..=full], fill }
    }
}

impl Bits<'_> {
    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(self.fill)
    }

    /// The 64 bits from `place` on.
    #[inline(always)]
    pub(super) fn at(self, place: usize) -> u64 {
        let pair = u128::from(self.word(place / 64)) << 64 | u128::from(self.word(place / 64 + 1));
        (pair << (place % 64) >> 64) as u64
    }

    /// How many bits two keys share. `None` if they differ only in the zeros that they end in.
    pub(super) fn shared_with(self, other: Self) -> Option<usize> {
        (0..self.words.len().max(other.words.len())).find_map(|index| {
            let differences = self.word(index) ^ other.word(index);
            (differences != 0).then(|| 64 * index + differences.leading_zeros() as usize)
        })
    }
}
