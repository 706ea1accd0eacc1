//! The shape of a compact filter: where each part of its payload lies, and its false-positive rate.

use byteorder::{ByteOrder, LittleEndian};

use super::WIDTH;

pub const MAX_BITS_PER_KEY: f64 = 32.0;
pub(super) const MAX_LAYERS: u8 = 16;

/// This and `MAX_BUCKETS` keep a filter block under 4 GiB.
pub(super) const MAX_WORDS: u32 = 1_000_000_000;
pub(super) const MAX_BUCKETS: u32 = 1 << 30;

/// Measured, in filters of 100,000 keys or more.
const SLOTS_PER_KEY: f64 = 1.0045;
const CODE_BITS_PER_SLOT: f64 = 2.0 / WIDTH as f64;

/// How many columns a filter of this size can afford, on average.
pub(super) fn columns_for(bits_per_key: f64) -> f64 {
    bits_per_key / SLOTS_PER_KEY - CODE_BITS_PER_SLOT
}

/// The false-positive rate of any ribbon filter whose blocks differ by at most one column.
pub fn rate_for_columns(columns: f64) -> f64 {
    (1.0 - columns.fract() / 2.0) / columns.floor().exp2()
}

pub fn rate_for_bits(bits_per_key: f64) -> f64 {
    rate_for_columns(columns_for(bits_per_key))
}

/// A compact filter's parameters, known to agree with its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompactShape {
    words: u32,
    buckets: u32,
    pub(super) first_layer: u32,
    /// The blocks before this one have `columns` words each, and the rest have one more.
    first_wide: u32,
    columns: u8,
    layers: u8,
}

impl CompactShape {
    /// `layers` holds the number of buckets in each.
    pub(super) fn new(words: u32, layers: &[u32]) -> Option<Self> {
        let buckets = layers.iter().try_fold(0u32, |sum, &layer| sum.checked_add(layer))?;
        let valid = layers.len() <= MAX_LAYERS.into()
            && !layers.contains(&0)
            && buckets <= MAX_BUCKETS
            && words <= MAX_WORDS.min((buckets + 1).saturating_mul(32));
        let first_layer = *layers.first().filter(|_| valid)?;
        let shape = Self {
            words,
            buckets,
            first_layer,
            first_wide: 0,
            columns: 0,
            layers: layers.len() as u8,
        };
        Some(shape.with_words(words))
    }

    /// Reads the table of layers that ends `payload`.
    pub fn parse(words: u32, layers: u8, payload: &[u8]) -> Option<Self> {
        let table = &payload[payload.len().checked_sub(4 * usize::from(layers))?..];
        Self::new(words, &table.chunks(4).map(LittleEndian::read_u32).collect::<Vec<_>>())
    }

    /// The same shape with fewer columns. `words` must be no more than this shape has.
    pub fn with_words(self, words: u32) -> Self {
        let blocks = self.blocks() as u32;
        Self { words, first_wide: blocks - words % blocks, columns: (words / blocks) as u8, ..self }
    }

    pub fn words(self) -> u32 {
        self.words
    }

    pub fn layers(self) -> u8 {
        self.layers
    }

    /// One more than the buckets, since an equation runs on into the next block.
    pub fn blocks(self) -> usize {
        self.buckets as usize + 1
    }

    /// A block's first word, and how many it has.
    #[inline(always)]
    pub fn block(self, index: usize) -> (usize, usize) {
        let (columns, first_wide) = (usize::from(self.columns), self.first_wide as usize);
        (
            index * columns + index.saturating_sub(first_wide),
            columns + usize::from(index >= first_wide),
        )
    }

    #[inline(always)]
    pub fn codes_offset(self) -> usize {
        4 * self.words as usize
    }

    #[inline(always)]
    pub(super) fn layers_offset(self) -> usize {
        self.codes_offset() + (self.buckets as usize).div_ceil(4)
    }

    #[inline(always)]
    pub fn payload_len(self) -> usize {
        self.layers_offset() + 4 * usize::from(self.layers)
    }

    /// The bits of fingerprint that a key is checked against, on average.
    pub fn columns(self) -> f64 {
        // No key starts in the last block.
        let wide = self.buckets.saturating_sub(self.first_wide);
        f64::from(self.columns) + f64::from(wide) / f64::from(self.buckets)
    }

    pub fn rate(self, keys: u64) -> f64 {
        let same_hash = keys as f64 / 64f64.exp2();
        (rate_for_columns(self.columns()) + same_hash).min(1.0)
    }
}
