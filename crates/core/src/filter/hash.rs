//! The hash of a key, which is computed once and used for every filter.

use xxhash_rust::xxh3::xxh3_64;

/// A key's hash. Compute it once to ask many filters about the same key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct KeyHash(pub u64);

impl KeyHash {
    /// Hashes `key` with 64-bit XXH3 and a seed of zero.
    #[inline]
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(key.as_ref()))
    }
}

/// Makes a key's hash particular to one filter, so that an absent key which passes one table's
/// filter is no likelier to pass the next, even when the two tables hold the same keys.
#[derive(Clone, Copy, Debug)]
pub struct Mixer(u64);

impl Mixer {
    /// Leaves a hash as it is, for one that is mixed already.
    pub const IDENTITY: Self = Self(1);

    /// Spreads any salt, even 0 or 1, into an odd multiplier. Being odd, it loses no hash bits.
    pub fn new(salt: u64) -> Self {
        Self(xxh3_64(&salt.to_le_bytes()) | 1)
    }

    #[inline(always)]
    pub fn mix(self, hash: KeyHash) -> u64 {
        hash.0.wrapping_mul(self.0)
    }
}

/// Maps `mixed` evenly onto `0..range`, by its high bits.
#[inline(always)]
pub fn scale(mixed: u64, range: u64) -> usize {
    ((u128::from(mixed) * u128::from(range)) >> 64) as usize
}
