//! The false-positive rate of the Bloom layout, and the choice of its size and number of probes.

use super::{BloomShape, MAX_LINES, MAX_PROBES, PATTERNS};

const LINE_BITS: f64 = 512.0;

/// Beyond this, sixteen probes are too few to use the bits well.
pub const MAX_BITS_PER_KEY: f64 = 40.0;

/// The rate when lines hold `keys_per_line` keys on average.
///
/// A query passes unless one of its bits is clear, so this is inclusion-exclusion over the sets of
/// its bits that stay clear. The keys in a line are Poisson distributed, and each shares some lanes
/// with the query, as many as the pattern shares with one of its rotations.
fn rate_at_load(keys_per_line: f64, probes: u8) -> f64 {
    let pattern = PATTERNS[usize::from(probes) - 1];
    let probes = u32::from(probes);
    // `hits[i]`: the chance that one key sets each of `i` given bits of the query.
    let mut hits = [0.0; MAX_PROBES as usize + 1];
    for turn in 0..16 {
        let shared = (pattern & pattern.rotate_right(turn)).count_ones();
        let mut chance = 1.0 / 16.0;
        for i in 0..shared {
            chance *= f64::from(shared - i) / f64::from(probes - i) / 32.0;
            hits[i as usize + 1] += chance;
        }
    }
    let rate = alternating_sum(probes, |clear| {
        (keys_per_line * alternating_sum(clear, |i| hits[i as usize])).exp()
    });
    rate.clamp(0.0, 1.0)
}

/// The sum over `i` of (-1)^i (n choose i) term(i).
fn alternating_sum(n: u32, term: impl Fn(u32) -> f64) -> f64 {
    let (mut sum, mut coefficient) = (0.0, 1.0);
    for i in 0..=n {
        sum += coefficient * term(i);
        coefficient *= -f64::from(n - i) / f64::from(i + 1);
    }
    sum
}

/// The number of probes with the lowest rate at this size, and that rate.
fn best_probes(bits_per_key: f64) -> (u8, f64) {
    let mut best = (1, rate_at_load(LINE_BITS / bits_per_key, 1));
    for probes in 2..=MAX_PROBES {
        let rate = rate_at_load(LINE_BITS / bits_per_key, probes);
        if rate >= best.1 {
            break;
        }
        best = (probes, rate);
    }
    best
}

pub fn rate_for_bits(bits_per_key: f64) -> f64 {
    best_probes(bits_per_key).1
}

impl BloomShape {
    /// The shape for `keys` keys. Past [`MAX_LINES`] the filter stops growing, and its rate rises.
    pub fn for_keys(keys: u64, bits_per_key: f64) -> Self {
        let lines = (keys as f64 * bits_per_key / LINE_BITS).ceil().clamp(1.0, MAX_LINES.into());
        let granted = (lines * LINE_BITS / keys.max(1) as f64).min(MAX_BITS_PER_KEY);
        Self { lines: lines as u32, probes: best_probes(granted).0, folds: 0 }
    }

    pub fn for_bytes(bytes: usize, probes: u8) -> Self {
        Self { lines: (bytes / 64).clamp(1, MAX_LINES as usize) as u32, probes, folds: 0 }
    }

    /// How many keys it takes, on average, to set this many bits.
    pub fn keys_for_bits_set(self, set: u64) -> u64 {
        let bits = self.payload_len() as f64 * 8.0;
        let filled = (set as f64).min(bits - 0.5) / bits;
        ((-filled).ln_1p() / (-f64::from(self.probes) / bits).ln_1p()).round() as u64
    }

    pub fn rate(self, keys: u64) -> f64 {
        rate_at_load(keys as f64 * 64.0 / self.payload_len() as f64, self.probes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_around_the_32_bit_boundaries_keep_their_rate() {
        for bits in [1u64 << 31, 1 << 32, 1 << 34] {
            for keys in [bits / 10 - 1, bits / 10 + 1] {
                let shape = BloomShape::for_keys(keys, 10.0);
                assert!(shape.payload_len() as u64 * 8 >= keys * 10);
                assert!((shape.rate(keys) / rate_for_bits(10.0) - 1.0).abs() < 0.001);
            }
        }
    }

    #[test]
    fn past_the_limit_the_filter_stops_growing_and_says_so_in_its_rate() {
        let keys = 1 << 33;
        let shape = BloomShape::for_keys(keys, 10.0);
        assert_eq!(shape.lines(), MAX_LINES);
        assert!((shape.rate(keys) / rate_for_bits(4.0) - 1.0).abs() < 0.001);
    }

    #[test]
    fn the_rate_falls_with_every_step_in_size() {
        let rates: Vec<f64> =
            (4..=160).map(|quarters| rate_for_bits(f64::from(quarters) / 4.0)).collect();
        assert!(rates.is_sorted_by(|a, b| a > b));
    }
}
