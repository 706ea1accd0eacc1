//! The Bloom filter of Google's Guava library, byte for byte.

use std::f64::consts::LN_2;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use byteorder::{BigEndian, ByteOrder};
use skipstone_core::format::file::write_atomically;
use skipstone_core::format::trailer::FormatError;

use crate::error::Error;

const HEADER_LEN: usize = 6;

/// Guava's ids for its two strategies of deriving bit positions from a hash. It has written only
/// the second since version 18.
const HALVES_OF_64_BITS: u8 = 0;
const HALVES_OF_128_BITS: u8 = 1;

/// A filter in the format of Guava's `BloomFilter.writeTo`, for sharing with Java programs. That
/// format has no checksum, and does not record the funnel.
///
/// | Guava's funnel | The key to give here |
/// |---|---|
/// | `stringFunnel(UTF_8)`, `byteArrayFunnel()` | the string or the bytes |
/// | `integerFunnel()` | `i32::to_le_bytes` |
/// | `longFunnel()` | `i64::to_le_bytes` |
///
/// ```
/// let mut filter = skipstone::GuavaFilter::new(100_000, 0.001)?;
/// filter.insert(42i32.to_le_bytes());
/// let for_java = filter.to_bytes();
/// assert!(skipstone::GuavaFilter::from_bytes(&for_java)?.may_contain(42i32.to_le_bytes()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct GuavaFilter {
    words: Box<[u64]>,
    strategy: u8,
    pub(crate) probes: u8,
}

impl GuavaFilter {
    /// The filter that Guava 31's `BloomFilter.create(funnel, expected_keys, fp_rate)` makes.
    ///
    /// # Errors
    /// Where Guava would refuse, or if it would take 4 GiB or more.
    pub fn new(expected_keys: u64, fp_rate: f64) -> Result<Self, Error> {
        let refuse = |reason: &str| {
            Err(Error::Size { keys: expected_keys, fp_rate, reason: reason.to_owned() })
        };
        if !(fp_rate > 0.0 && fp_rate < 1.0) {
            return refuse("a false-positive rate must be above 0% and below 100%");
        }
        let keys = expected_keys.max(1) as f64;
        let bits = (-keys * fp_rate.ln() / (LN_2 * LN_2)) as u64;
        let Ok(probes) = u8::try_from(((bits as f64 / keys * LN_2).round() as u64).max(1)) else {
            return refuse("Guava's format allows at most 255 probes");
        };
        match bits.div_ceil(64) {
            0 => refuse("it would have no bits at all"),
            words if words * 8 > u32::MAX.into() => refuse("a filter must be under 4 GiB"),
            words => Ok(Self {
                words: vec![0; words as usize].into(),
                strategy: HALVES_OF_128_BITS,
                probes,
            }),
        }
    }

    pub(crate) fn hash(key: &[u8]) -> (u64, u64) {
        mur3::murmurhash3_x64_128(key, 0)
    }

    /// Kirsch and Mitzenmacher's double hashing, with Java's signed arithmetic.
    fn places(&self, hash: (u64, u64)) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (first, second) = hash;
        let (bits, strategy) = (self.words.len() as u64 * 64, self.strategy);
        (0..self.probes).map(move |probe| {
            let place = if strategy == HALVES_OF_64_BITS {
                let sum = (first as i32)
                    .wrapping_add(((first >> 32) as i32).wrapping_mul(i32::from(probe) + 1));
                (if sum < 0 { !sum } else { sum }) as u64
            } else {
                first.wrapping_add(second.wrapping_mul(probe.into())) & i64::MAX as u64
            } % bits;
            ((place / 64) as usize, 1 << (place % 64))
        })
    }

    /// Adds a key.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) {
        self.insert_hash(Self::hash(key.as_ref()));
    }

    pub(crate) fn insert_hash(&mut self, hash: (u64, u64)) {
        self.places(hash).for_each(|(word, bit)| self.words[word] |= bit);
    }

    /// False only if the key was never inserted.
    pub fn may_contain(&self, key: impl AsRef<[u8]>) -> bool {
        self.places(Self::hash(key.as_ref())).all(|(word, bit)| self.words[word] & bit != 0)
    }

    pub(crate) fn share_of_bits_set(&self) -> f64 {
        self.words.iter().map(|word| f64::from(word.count_ones())).sum::<f64>()
            / (self.words.len() * 64) as f64
    }

    /// How many distinct keys it holds, estimated from the share of its bits that are set.
    pub fn estimated_count(&self) -> u64 {
        (-(-self.share_of_bits_set()).ln_1p() * (self.words.len() * 64) as f64
            / f64::from(self.probes))
        .round() as u64
    }

    /// What Guava's `writeTo` would write.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; HEADER_LEN + self.words.len() * 8];
        (bytes[0], bytes[1]) = (self.strategy, self.probes);
        BigEndian::write_u32(&mut bytes[2..], self.words.len() as u32);
        BigEndian::write_u64_into(&self.words, &mut bytes[HEADER_LEN..]);
        bytes
    }

    /// Reads what Guava's `writeTo` wrote. The bytes must be just as long as they declare.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut words = vec![0; declared_words(bytes, bytes.len() as u64)?];
        BigEndian::read_u64_into(&bytes[HEADER_LEN..], &mut words);
        Ok(Self { words: words.into(), strategy: bytes[0], probes: bytes[1] })
    }

    /// Writes [`to_bytes`](Self::to_bytes) to a file, which is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        write_atomically(path.as_ref(), &[&self.to_bytes()])
            .map_err(|cause| Error::io("write", path.as_ref(), cause))
    }

    /// [`from_bytes`](Self::from_bytes), for a file. Its header is checked before the rest is read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (cannot_read, misfit) =
            (|cause| Error::io("read", path, cause), |cause| Error::unreadable(path, cause));
        let (mut file, mut bytes) = (File::open(path).map_err(cannot_read)?, Vec::new());
        file.by_ref().take(HEADER_LEN as u64).read_to_end(&mut bytes).map_err(cannot_read)?;
        declared_words(&bytes, file.metadata().map_err(cannot_read)?.len()).map_err(misfit)?;
        file.read_to_end(&mut bytes).map_err(cannot_read)?;
        Self::from_bytes(&bytes).map_err(misfit)
    }
}

/// The number of words in a filter of `len` bytes that begins with `start`. Fails if the header is
/// not Guava's, or disagrees with `len`.
fn declared_words(start: &[u8], len: u64) -> Result<usize, FormatError> {
    let &[HALVES_OF_64_BITS | HALVES_OF_128_BITS, 1..=255, a, b, c, d, ..] = start else {
        return Err(FormatError::NotGuava);
    };
    match i32::from_be_bytes([a, b, c, d]) {
        words @ 1.. if HEADER_LEN as u64 + 8 * words as u64 == len => Ok(words as usize),
        words => Err(FormatError::length(HEADER_LEN as u64 + 8 * u64::from(words as u32), len)),
    }
}

impl fmt::Debug for GuavaFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuavaFilter")
            .field("bits", &(self.words.len() * 64))
            .field("probes", &self.probes)
            .finish()
    }
}
