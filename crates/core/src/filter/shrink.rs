//! Shrinks a filter without needing its keys. Shrinking by two steps and then by three gives the
//! same filter as shrinking by five.

use super::aligned::{AlignedBytes, CACHE_LINE};
use super::bloom::BloomShape;
use super::layout::Shape;

impl Shape {
    /// Each step folds a Bloom filter in half, or takes a column from a compact one, until only one
    /// line or one column is left.
    pub fn after(self, steps: u8) -> Self {
        match self {
            Self::Bloom(shape) => {
                let most = shape.lines().next_power_of_two().ilog2() as u8;
                let folds = shape.folds().saturating_add(steps).min(most).max(shape.folds());
                BloomShape::new(shape.lines(), shape.probes(), folds).map_or(self, Self::Bloom)
            }
            Self::Compact(shape) => {
                let blocks = shape.blocks() as u32;
                let columns = shape.words().div_ceil(blocks).saturating_sub(steps.into()).max(1);
                Self::Compact(shape.with_words(shape.words().min(columns * blocks)))
            }
        }
    }

    /// The payload for [`after`](Self::after), followed by `spare` zero bytes.
    pub fn shrink(self, payload: &[u8], steps: u8, spare: usize) -> (Self, AlignedBytes) {
        let (payload, smaller) = (&payload[..self.payload_len()], self.after(steps));
        let mut block = AlignedBytes::zeroed(smaller.payload_len() + spare);
        match (self, smaller) {
            (Self::Bloom(from), Self::Bloom(to)) => {
                for (index, line) in payload.chunks_exact(CACHE_LINE).enumerate() {
                    let folded = &mut block[(index >> (to.folds() - from.folds())) * CACHE_LINE..];
                    folded.iter_mut().zip(line).for_each(|(folded, byte)| *folded |= byte);
                }
            }
            // Each column is an independent filter, so every key still passes when some are
            // removed.
            (Self::Compact(from), Self::Compact(to)) => {
                for index in 0..from.blocks() {
                    let ((old, _), (new, columns)) = (from.block(index), to.block(index));
                    block[4 * new..][..4 * columns]
                        .copy_from_slice(&payload[4 * old..][..4 * columns]);
                }
                block[to.codes_offset()..to.payload_len()]
                    .copy_from_slice(&payload[from.codes_offset()..]);
            }
            _ => unreachable!("shrinking keeps the layout"),
        }
        (smaller, block)
    }
}

#[cfg(test)]
mod tests {
    use crate::format::builder::FilterBuilder;

    #[test]
    fn a_shrunk_filter_keeps_every_key_and_has_the_size_and_rate_that_it_promised() {
        for (setting, keys) in
            [("bloom:21", 9_999u32), ("compact:9.5", 9_999), ("bloom:5", 3), ("compact:1", 70)]
        {
            let mut builder = FilterBuilder::new(&setting.parse().unwrap()).with_salt(1);
            (0..keys).for_each(|key| builder.add(key.to_le_bytes()));
            let full = builder.finish();
            for steps in [0, 1, 2, 5, 40] {
                let (small, (len, rate)) = (full.shrunk(steps), full.size_after(steps));
                assert_eq!(small.as_bytes().len(), len);
                assert_eq!(small.shrunk(1).as_bytes(), full.shrunk(steps + 1).as_bytes());
                assert!((0..keys).all(|key| small.may_contain(key.to_le_bytes())));
                let passed =
                    (keys..keys + 50_000).filter(|key| small.may_contain(key.to_le_bytes()));
                let measured = passed.count() as f64 / 50_000.0;
                assert!(
                    (measured - rate).abs() < 0.001 + rate / 6.0,
                    "{setting} {steps}: {measured} for {rate}"
                );
            }
        }
    }
}
